"""What a stream forecasts, one kind to a file. To add one, write its file, list it here and in `KindName`."""

from functools import lru_cache

from streamlearn.kinds.banded import Banded
from streamlearn.kinds.distribution import Distribution
from streamlearn.kinds.kind import Kind
from streamlearn.kinds.label import Label
from streamlearn.kinds.number import Number
from streamlearn.kinds.probability import Probability
from streamlearn.kinds.quantiles import Quantiles
from streamlearn.settings import Learning

# A value belongs to the first that recognises it, and so does a tie between the experts.
KINDS: dict[str, type[Kind]] = {
    kind.name: kind for kind in (Quantiles, Distribution, Number, Probability, Label)
}
# These stand in for the kind of their name, where a stream has set one of its `extras`.
VARIANTS: tuple[type[Kind], ...] = (Banded,)


@lru_cache(maxsize=256)
def kind_for(method: Learning) -> type[Kind]:
    return next(kind for kind in (*VARIANTS, *KINDS.values()) if kind.serves(method))
