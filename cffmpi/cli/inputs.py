"""The command that shows what can be fitted."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cffmpi.cli import options
from cffmpi.cli.output import write_figure, write_table
from cffmpi.errors import InputError
from cffmpi.outputs import claim, together


def data(
    table: Annotated[str | None, Argument(metavar="[TABLE]", help="A name from the list, a file or a card.")] = None,
    binning: Annotated[str | None, Option(help="Another binning than the default, or `all`.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the table into this .pdf, .png or .svg instead.")] = None,
    covariance: Annotated[Path | None, Option(help="Also write its covariance matrix into this file.")] = None,
    output: options.Csv = None,
    overwrite: options.Overwrite = False,
) -> None:
    """List the catalogue, or show a table as cffmpi reads it.

    Lines with # say what was checked, corrected and assumed in it.
    """
    from cffmpi.measurements import catalogue, dataset, reading
    from cffmpi.measurements.entry import DataEntry
    from cffmpi.problem.card_tables import is_card
    from cffmpi.problem.fit import read_data

    with claim(output, plot, covariance, overwrite=overwrite), together():
        if table is None:
            if plot or covariance:
                raise InputError(f"Name the table to {'plot' if plot else 'write'}. `cffmpi data` lists them.")
            write_table(catalogue.overview(), output)
            return
        if is_card(table):
            if binning:
                raise InputError(f"{table} is a card, which chooses its tables' binnings itself. Leave out --binning.")
            fit_card, fitted = read_data(table)
            entries, found = fit_card.data, fitted.datasets
        else:
            entries = [DataEntry(table=table, binning=binning)]
            found = [reading.read_dataset(entries[0])]
        if covariance:
            if len(found) > 1 or (matrix := found[0].covariance) is None:
                raise InputError(f"`--covariance` needs one table that has a covariance matrix, and {table} is none.")
            write_table({f"row_{i}": column for i, column in enumerate(matrix, 1)}, covariance)
        if plot:
            from cffmpi.report import table_figure

            write_figure(table_figure(*found), plot)
        if output or not plot:
            remarks = [line for one in found for line in one.remarks()]
            for name in dict.fromkeys(entry.table for entry in entries):
                remarks += catalogue.notes(name)
            write_table(dataset.exported(found), output, remarks)
