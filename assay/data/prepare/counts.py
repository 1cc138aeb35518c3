"""Rows that count alike decisions, made into a row for each. Only then do the splits take fair parts of a count."""

from assay.core.errors import DataError
from assay.data.engines.session import Session
from assay.data.prepare.rows import KEPT


def one_row_each(session: Session, view: str) -> str:
    """A query of the kept rows in `view`, each as often as its `decisions` say."""
    kept = f"FROM {view} WHERE fate = {KEPT}"
    cells = f"SELECT sum(decisions) AS n, min(reward) < max(reward) AS varies {kept} GROUP BY content"
    found = session.fetch_one(f"SELECT avg(n) AS size, bool_or(varies) AS varies FROM ({cells}) AS c")
    if (found["size"] or 0) > 2 and not found["varies"]:
        raise DataError(
            "Decisions with the same features and action never differ in reward, so the rewards seem to be means or "
            "totals, which hide how they varied. input_table_spec.weights_are_counts needs a row for each reward that "
            "came, such as one for those who bought and one for the others. Export that, or remove the key."
        )
    return f"SELECT *, unnest(generate_series(1, CAST(decisions AS INTEGER))) AS repeat_number {kept}"
