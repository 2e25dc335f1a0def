"""A food diary from each participant's photos and recordings."""

from dietsense.diary.building import DiarySettings, build_diary

__all__ = ["DiarySettings", "build_diary"]
