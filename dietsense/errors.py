"""The errors that a user can act on. Each message names the cause and, where there is one, the fix."""

#: Ends the message of an error that stops a long run part of the way through.
KEPT = "Finished work is kept, and the same command goes on from there."


class DietsenseError(Exception):
    """Base of every error that dietsense raises on purpose."""


class UsageError(DietsenseError, ValueError):
    """The call itself is wrong: an unknown name, or an option that does not apply."""


class InputError(DietsenseError):
    """The data cannot be used as it stands."""


class BadFileError(InputError):
    """One recording or photo is unreadable or past a limit. The other files can go on."""


class DamagedError(InputError):
    """A file that dietsense stored is no longer what it wrote."""


class WeightsError(DietsenseError):
    """Pretrained weights are missing, damaged, or not the ones that a model was made with."""


class DiskError(DietsenseError, OSError):
    """A file cannot be written: the disk is full, or the folder is not the user's."""
