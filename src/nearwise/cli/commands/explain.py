"""nearwise explain"""

import dataclasses
import functools

from nearwise.cli import files, terminal
from nearwise.cli.binding import bind, read_inputs
from nearwise.cli.options import Explain, Reading
from nearwise.cli.predictor import Predictor
from nearwise.evaluation import Style, explanation_blocks, words
from nearwise.runtime import counted
from nearwise.tables.io import InputError


def run(request: Explain, reading: Reading) -> None:
    with terminal.working(with_bar=False):
        predictor = Predictor.load(request.model, request.device)
        if not hasattr(predictor.model, "explain"):
            raise InputError(f"A {type(predictor.model).__name__} cannot explain its predictions.")
        with files.opened(request.table, reading, predictor.names) as table:
            binding, chunks = bind(predictor, table, reading)
            count = 0
            for chunk in chunks:
                count += chunk.cells.height
                if count >= request.row:
                    break
            else:
                raise InputError(f"There is no row {request.row}: {table.name} has {counted(count, 'row')}.")
            inputs = read_inputs(predictor, binding, chunk.where(chunk.rows == request.row))
        explanation = predictor.model.explain(inputs)

    if request.json:
        facts = dataclasses.asdict(explanation)
        for neighbour in facts["neighbours"]:
            neighbour["row"] = words.row_number(predictor.model, neighbour["position"])
        terminal.say_json({"row_number": request.row, **facts})
        return
    style = Style(
        opening=f"Row {request.row} of {table.name}: {predictor.target or 'the target'} is predicted to be "
        f"{words.value(explanation.prediction)}.",
        id_heading="row",
        row_name=functools.partial(words.row_name, predictor.model),
        in_full=request.all,
        most_cells=len(explanation.row),
        with_near=False,
        plain_option="--plain",
        for_more="Pass --all to see every neighbour and column.",
    )
    terminal.say_blocks(explanation_blocks(explanation, style))
