"""The recorded calls that a replay must make."""

from collections.abc import Iterator

from assay.nets.graph_capture.calls import Call, TensorRef, storages, swap


def prune(calls: list[Call], inputs: list[TensorRef], outputs: list[TensorRef], written: set[int]) -> list[Call]:
    unsteady = written | storages(outputs)  # the caller may write to the outputs
    return _used(list(_new(calls, inputs, unsteady)), outputs)


def _new(calls: list[Call], inputs: list[TensorRef], unsteady: set[int]) -> Iterator[Call]:
    """Leaves out views of weights, whatever follows from constants alone, and whatever is at hand already."""
    at_hand = {ref: ref for ref in inputs}
    constants: set[int] = set()
    made: dict[str, list[TensorRef]] = {}
    for recorded in calls:
        call = recorded._replace(arguments=swap(TensorRef, lambda ref: at_hand.get(ref, ref), recorded.arguments))
        reads, results, signature = call.reads, call.results, f"{call.operation}{call.arguments}"
        if call.operation.is_view and (reads[0] not in at_hand or all(ref in at_hand for ref in results)):
            continue
        is_pure = not call.is_random and not unsteady & storages(reads + results)
        if is_pure and storages(reads) <= constants:
            constants |= storages(results)
        elif is_pure and signature in made:
            at_hand.update(zip(results, made[signature], strict=True))
        else:
            made[signature] = results
            at_hand.update(zip(results, results, strict=True))
            yield call


def _used(calls: list[Call], outputs: list[TensorRef]) -> list[Call]:
    """Random numbers are drawn even where nothing reads them, so that the later ones stay the same."""
    wanted, used = set(outputs), []
    for call in reversed(calls):
        if call.writes or call.is_random or not wanted.isdisjoint(call.results):
            wanted.update(call.reads)
            used.append(call)
    return used[::-1]
