"""The ranges that stored numbers must lie in."""

import sys
from typing import Annotated

from msgspec import Meta

Positive = Annotated[float, Meta(gt=1e-12, lt=1e12)]
Amount = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
Count = Annotated[int, Meta(gt=0, le=sys.maxsize)]
Whole = Annotated[int, Meta(ge=0)]
