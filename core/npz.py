"""Reading NumPy's `.npz`, which has checksums, without ever running a pickle."""

import zipfile
import zlib
from tokenize import TokenError

import numpy as np

from . import limits
from .arrays import Array
from .errors import InputError
from .files import PathLike, check_input

#: What a broken ZIP archive or array header raises.
_DAMAGE = (zipfile.BadZipFile, zlib.error, TokenError, SyntaxError, EOFError, RuntimeError)


def read_npz(path: PathLike, what: str) -> dict[str, Array]:
    """Return every array by name. `what` names the kind of file in an error."""
    source = check_input(path)
    try:
        with source.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            members = archive.zip.infolist() if archive.zip else []
            if sum(member.file_size for member in members) > limits.MAX_BYTES_IN_MEMORY:
                raise ValueError(f"it unpacks to over {limits.MAX_BYTES_IN_MEMORY / 1e9:g} GB")
            return {name: np.asarray(values) for name, values in archive.items()}
    except (*_DAMAGE, OSError, ValueError, MemoryError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{source} is damaged, or is no {what}: {cause}") from None
