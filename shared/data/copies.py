"""Find copies of an image, and refuse a set whose classes share many."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.data.datasets import ImageSet
from shared.errors import InputError, printable

# Public sets hold the odd image under two labels. More than this is a misplaced folder.
MAX_DISPUTED_SHARE = 0.05


class Copies(NamedTuple):
    """`distinct` indexes one copy of each image that has one label. `conflict` names the rest."""

    distinct: NDArray[np.int64]
    conflict: str


def sort_out_copies(data: str, images: ImageSet, digests: NDArray[np.uint64]) -> Copies:
    labels, conflict = images.labels, ""
    _, firsts, group = np.unique(digests, return_index=True, return_inverse=True)
    strays = np.flatnonzero(labels != labels[firsts[group]])
    disputed = np.isin(group, group[strays])
    if len(strays):
        shares = np.bincount(labels, disputed) / np.maximum(np.bincount(labels), 1)
        pairs = "".join(
            "\n  " + printable(f"{images.names[firsts[group[i]]]} = {images.names[i]}")
            for i in strays[:10]
        )
        conflict = f"{disputed.sum():,} files show an image that is also in another class"
        if worst := [images.classes[i] for i in np.flatnonzero(shares > MAX_DISPUTED_SHARE)]:
            raise InputError(
                f"{data}: {conflict}, which is over {MAX_DISPUTED_SHARE:.0%} of "
                f"{', '.join(worst)}. Keep each image in one class. For example:{pairs}"
            )
        conflict += f", and are left out. For example:{pairs}"
    return Copies(np.sort(firsts[~disputed[firsts]]), conflict)
