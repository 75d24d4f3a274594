"""Reading one `.npy` array from a zip, with its header checked before anything is allocated."""

import math
import zipfile

import numpy as np

from vepm_envs.errors import InputError

MAX_ARRAY_BYTES = 16 * 2**30


def read_array(archive: zipfile.ZipFile, name: str, label: str) -> np.ndarray:
    """The entry `name`, or an InputError that calls it `label`. Nothing is unpickled."""
    npy = np.lib.format
    try:
        with archive.open(name) as entry:
            is_first = npy.read_magic(entry) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, _, dtype = read_header(entry)
            size = math.prod(shape) * dtype.itemsize
            if dtype.hasobject:
                fault = (
                    "is ragged or holds pickled Python objects, which are never loaded; "
                    "save it as a plain array of numbers or strings"
                )
            elif size > MAX_ARRAY_BYTES:
                fault = f"is over the limit of {MAX_ARRAY_BYTES // 2**30} GiB"
            # Only a read to the very end tests the checksum.
            elif entry.tell() + size != archive.getinfo(name).file_size:
                fault = "does not have the size that its header gives"
            else:
                entry.seek(0)
                return npy.read_array(entry, allow_pickle=False)
    except MemoryError:
        raise
    except Exception as error:  # zipfile and numpy's header parser raise a dozen kinds
        raise InputError(f"{label} cannot be read ({error})") from error
    raise InputError(f"{label} {fault}")
