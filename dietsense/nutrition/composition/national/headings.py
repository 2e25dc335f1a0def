"""What a heading of a national composition table says: which nutrient, in which unit, and per how much food."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from dietsense.nutrition.composition.words import fold, words


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(words(text))


#: A heading names one of these only if it has one of its words, and none but those and the qualifiers. So an unknown
#: word, as in `Fat, saturated` or `Energy from fat`, rules a column out.
_ROLES = {
    "energy": _vocabulary(
        "energy energie energi energia energ energetique energetico enerc enercc enercj kcal kcals kj calorie "
        "calories calorias kalorien kalorier kilocalories kilocalorie kilokalorien kilokalorier kilojoule kilojoules "
        "cal calorific brennwert energetyczna калорийность エネルギー 能量 에너지"
    ),
    "protein_g": _vocabulary(
        "protein proteins proteine proteines proteina proteinas proteiini proteiner protides prot procnt protcnt "
        "eiwit eiwitten eiweiß białko bílkoviny белки белок たんぱく質 蛋白质 단백질"
    ),
    "fat_g": _vocabulary(
        "fat fats fatce lipid lipids lipide lipides lipidi lipidos lipideos fett fette fedt vet vetten rasva grasa "
        "grasas grassi gordura gorduras grasses tłuszcz tuky жиры жир 脂質 脂肪 지방"
    ),
    "carb_g": _vocabulary(
        "carbohydrate carbohydrates carbohydrt carb carbs cho chot choavl choavldf choavlm chocdf glucide glucides "
        "glucidi kohlenhydrate koolhydraten kolhydrat kolhydrater kulhydrat kulhydrater karbohydrat karbohydrater "
        "hiilihydraatti hiilihydraatit carbohidratos carboidrato carboidratos carboidrati hidratos węglowodany "
        "sacharidy углеводы 炭水化物 碳水化合物 탄수화물"
    ),
    "fibre": _vocabulary(
        "fibre fibres fiber fibrer fibra fibt fibtg ballaststoffe nahrungsfasern kostfibre kostfiber "
        "voedingsvezel kuitu"
    ),
    "alcohol": _vocabulary("alcohol alcool alkohol alkoholi alc ethanol"),
}
#: Of two columns for one role, one with a first choice's word is taken, and one with a last choice's is not.
_FIRST_CHOICE = _vocabulary(
    "available avail verfügbar verwertbar resorbierbar tillgängliga tilgængelig tilgængelige imeytyvä disponible "
    "disponibles disponibili disponível beschikbaar choavl choavldf"
)
_LAST_CHOICE = _vocabulary("difference differens diff labelling labeling deklaration jones chocdf")
_QUALIFIERS = (
    _FIRST_CHOICE
    | _LAST_CHOICE
    | _vocabulary(
        "total totals totalt totaal totale totales totali totaux totais tot gesamt yhteensä kokonais ogółem crude "
        "brut brutes bruta content value values valeur valor valore wartość calculated laskennallinen beregnet "
        "equated metabolisable metabolizable food by de carbono matières dietary alimentaires alimentar aoac "
        "règlement regulation eu ue n no nr nlea"
    )
)
#: How a value was worked out. That leaves it the same nutrient.
_METHOD = re.compile(
    r"\bn ?[x×*].*|\b(with|without|including|excluding|incl|excl|avec|sans)\W+"
    r"(dietary )?(fib(re|er)s?|sugar alcohols?|polyols?)|monosaccharide equivalents?|atwater.*"
)

_UNITS = {"kcal": "kcal", "kj": "kJ", "mg": "mg", "mcg": "mcg", "ug": "mcg", "g": "g", "iu": "IU", "ui": "IU"}
_UNITS |= {"gram": "g", "grams": "g", "kcals": "kcal", "г": "g", "мг": "mg", "мкг": "mcg", "ккал": "kcal"}
_UNIT = re.compile(rf"(?<![^\W_])({'|'.join(_UNITS)})(?![^\W_])", re.I)
_PER = r"(?:/|(?<![^\W_])(?:per|pro|pour|par|por|pr|je|in)(?![^\W_])\.?)"
_PER_100_G = re.compile(
    rf"{_PER}?[ _]*(?<!\d)100[ _]?(?:g|gr|grams?|grammes?|г)(?![^\W_])"
    r"(?: (?:of )?(?:food|fd|ep|edible (?:portion|part))\b)?",
    re.I,
)
_OTHER_AMOUNT = re.compile(
    rf"100 ?g ?(?:of )?(?:t?fa|fatty|fat|dry|dm|ms|tm|ts|protein|n)\b|{_PER}[ _]*(?:1 )?"
    r"(?:servings?|serve|portions?|porci[oó]n|porzione|portie|annos|pieces?|cup|oz|ounce|lb|pound|kg)(?![^\W_])"
    rf"|{_PER} ?(?!100 ?[gm])\d+ ?(?:g|ml|kcal)\b|\((?:1 )?(?:serving|portion)\)|(?:/|\bper )g ?n?\b",
    re.I,
)
_PER_100_ML = re.compile(r"(?<!\d)100 ?ml\b", re.I)
_SERVING = re.compile(
    r"(serving|serve|portions?|porcion)( ?(size|weight|grosse|gewicht|grams))?|weight|amount|quantity|grams|per|"
    r"basis|menge|gewicht|poids|quantite|hoeveelheid quantity|bezugseinheit|matrix unit|unit"
)

_NOT_THE_FOOD = re.compile(
    r"grp|group|grupp|groep|grupo|ryhm|[ck]ategor|class|famil|\btype|\bsci|scientif|latin|taxon|brand|source|"
    r"wweia|langual|foodex|ingredient|nutrient|portion|measure|\bseq\b"
)
_CODE = re.compile(r"(code|kod|kode|koodi|codigo|codice|nummer|number|numero|key|\b(food)?id|\bno|\bnr|番号)\b")
#: Best first. A description may be a name, but beside a name it tells how the food was sampled.
_NAMES = (
    re.compile(r"(name|naam|namn|navn|nimi|nazwa|nazev|bezeichnung|libelle|\bnom|nombre|nome|название|名|명)\b"),
    re.compile(r"\b(foods?|aliments?|alimentos?|lebensmittel|livsmedel|matvare|voedingsmiddel|produ[ck]t|item|dish)\b"),
    re.compile(r"desc"),
)
_SYNONYMS = re.compile(r"synon|english")


@dataclass(frozen=True)
class Heading:
    """`name` is `text` without its unit. `role` is a key of `_ROLES`, for which the lower `rank` wins."""

    text: str
    name: str
    unit: str | None
    role: str | None
    rank: int

    @property
    def is_serving(self) -> bool:
        """Whether the column may hold the amount of food that a row's values are for."""
        return bool(_SERVING.fullmatch(" ".join(words(self.name))))

    @property
    def is_nutrient(self) -> bool:
        is_weight = self.is_serving or re.match("edible|refuse", self.name, re.I)
        return bool((self.unit or self.role) and not other_amount(self.text) and not is_weight)

    @property
    def column(self) -> str:
        """A name that R and pandas keep as it is."""
        name = re.sub("[^a-z0-9]+", "_", fold(self.name).replace("α", "alpha").replace("β", "beta")).strip("_")
        return f"{name if name[:1].isalpha() else f'nutrient_{name}'.rstrip('_')}_{(self.unit or 'g').lower()}"


@lru_cache(maxsize=4096)
def read_heading(cell: str) -> Heading:
    text = " ".join(cell.replace("; ", " ").split())  # a line break within the cell
    plain = re.sub(r"(?i)\bk (?=j\b|cal\b)", "k", re.sub("μ(?=g)", "u", unicodedata.normalize("NFKC", text)))
    name = _PER_100_G.sub("", re.sub("(?<=[a-z]{3})(?=[A-Z])", " ", plain))
    unit = None
    if found := [own for own in _UNIT.finditer(name) if own[1] != "Mg"]:
        unit, before, after = _UNITS[found[-1][1].casefold()], name[: found[-1].start()], name[found[-1].end() :]
        if (opened := re.search(r"[(\[][^()\[\]]*$", before)) and (closed := re.match(r"[^()\[\]]*[)\]]", after)):
            before, after = before[: opened.start()], after[closed.end() :]
        name = f"{before} {after}"
    name = " ".join(re.sub(r"[(\[]\W*[)\]]|_|\b(in|en) *$", " ", name).split()).strip(" ,/:-")
    name = f"Fatty acid {name}" if re.match(r"\d+:\d", name) else name
    said = {word for word in words(_METHOD.sub(" ", fold(name))) if not word[0].isdigit()}
    said |= {"kcal"} if unit in ("kcal", "kJ") else set()
    role = next((role for role, own in _ROLES.items() if said & own and said <= own | _QUALIFIERS), None)
    if "%" in name or (role and role != "energy" and unit not in (None, "g", "mg")):
        role = None
    if role == "energy" and unit not in ("kcal", "kJ"):
        role, unit = (None, unit) if unit else (role, _energy_unit(said))
    every = set(words(name))
    rank = bool(every & _LAST_CHOICE and role != "protein_g") - bool(every & _FIRST_CHOICE)
    return Heading(text, name, unit, role, rank + bool(re.search(r"(without|sans|excl)\D*fib", fold(name))))


def _energy_unit(said: set[str]) -> str | None:
    if any(re.search("[ck]alor|калор|enercc", word) for word in said):
        return "kcal"
    return "kJ" if any(re.search("joule|enercj", word) for word in said) else None


def says_per_100_g(text: str) -> bool:
    return bool(_PER_100_G.search(text)) and not _OTHER_AMOUNT.search(text)


def other_amount(text: str) -> bool:
    """Whether a heading or a title is about a serving, 100 ml, or another amount than 100 g of food."""
    return bool(_OTHER_AMOUNT.search(text) or (_PER_100_ML.search(text) and not _PER_100_G.search(text)))


def is_unit(cell: str) -> bool:
    """Whether a cell holds a unit and nothing else, as in a row of units."""
    heading = read_heading(cell)
    return bool(heading.unit and not heading.name) or bool(re.fullmatch(rf"\W*{_UNIT.pattern}\W*{_PER}.*", cell, re.I))


def _label(cell: str) -> str:
    """The words of a heading that may say which food a row is. `FoodID` has two."""
    label = " ".join(words(re.sub(r"(?<=[a-z])(?=[A-Z])|[↓→]", " ", cell)))
    return "" if len(label) > 60 or is_about_others(cell) or read_heading(cell).unit else label


def is_about_others(cell: str) -> bool:
    """Whether a heading is about a food's group, source or parts."""
    return bool(_NOT_THE_FOOD.search(" ".join(words(cell))))


def is_code(cell: str) -> bool:
    return bool(_CODE.search(_label(cell)))


def name_rank(cell: str) -> int | None:
    """0 for a heading that surely stands over foods' names, more for a less sure one, and None for any other."""
    return None if is_code(cell) else next((at for at, own in enumerate(_NAMES) if own.search(_label(cell))), None)


def is_other_name(cell: str) -> bool:
    return name_rank(cell) == 0 or bool(_SYNONYMS.search(_label(cell)))


def is_heading(cell: str) -> bool:
    """Whether a cell looks like part of a composition table's header."""
    if len(cell) > 150 or is_unit(cell):
        return False
    heading = read_heading(cell)
    return bool(heading.role or heading.unit or is_code(cell) or name_rank(cell) == 0)
