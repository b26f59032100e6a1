"""What a stream forecasts, one kind to a file. To add one, write its file, list it here and in `KindName`."""

from streamlearn.kinds.distribution import Distribution
from streamlearn.kinds.kind import Kind
from streamlearn.kinds.label import Label
from streamlearn.kinds.number import Number
from streamlearn.kinds.probability import Probability

# A value belongs to the first that recognises it, and so does a tie between the experts.
KINDS: dict[str, type[Kind]] = {kind.name: kind for kind in (Distribution, Number, Probability, Label)}
