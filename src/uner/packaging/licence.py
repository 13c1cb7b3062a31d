"""A model's licence expression, from the licences of its training corpora."""

import re
from collections.abc import Iterable

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from uner.errors import UnerError


def join_licences(licences: Iterable[str]) -> str:
    """Return the SPDX conjunction of the distinct `licences`. None subsumes another: BY-NC-SA does not cover BY-SA."""
    terms: set[str] = set()
    for licence in licences:
        try:
            expression = canonicalize_license_expression(licence)
        except InvalidLicenseExpression as error:
            raise UnerError(
                f"A licence must be an SPDX expression, such as CC-BY-4.0 or LicenseRef-Proprietary, got {licence!r}."
            ) from error
        terms.update([f"({expression})"] if " OR " in expression else re.sub("[()]", "", expression).split(" AND "))
    return " AND ".join(sorted(terms))
