"""Foods that dietsense knows by name."""

#: The meta-classes of Vlachopoulou et al., in FoodSeg103's class names.
GROUPS: dict[str, tuple[str, ...]] = {
    "meat": ("steak", "pork", "chicken duck", "sausage", "fried meat", "lamb"),
    "bakery": ("egg tart", "biscuit", "cake", "bread"),
}
