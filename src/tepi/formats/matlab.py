"""MATLAB files, as nested dictionaries."""

import warnings
from pathlib import Path
from typing import Any

from pymatreader import read_mat

from tepi.errors import InputError


def read_struct(path: Path, *field_sets: tuple[str, ...]) -> dict[str, Any]:
    """The one struct in a file that has all the fields of one of the sets. Field names come back in lower case."""
    try:
        with warnings.catch_warnings(action="ignore"):
            variables = read_mat(str(path))
    except Exception as error:  # The MATLAB readers raise many types on a damaged file.
        raise InputError(f"{path} cannot be read as a MATLAB file ({error}). Save it again with -v7.") from None
    structs = {
        name: {field.lower(): value for field, value in struct.items()}
        for name, struct in {"the file itself": variables, **variables}.items()
        if isinstance(struct, dict)
    }
    found = [name for name, struct in structs.items() if any(set(fields) <= set(struct) for fields in field_sets)]
    if not found:
        wanted = " or ".join("/".join(fields) for fields in field_sets)
        raise InputError(f"{path} holds no struct with the fields {wanted}. Save the data in such a struct.")
    if len(found) > 1:
        raise InputError(f"{path} holds several candidates ({', '.join(found)}). Save the one you mean by itself.")
    return structs[found[0]]
