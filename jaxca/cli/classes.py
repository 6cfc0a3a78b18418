"""`jaxca classify`: train a classifier, correct it, use it, and score it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from jaxca.cli.console import check_output, out, output_file, print_json, print_table
from jaxca.cli.models import opened
from jaxca.cli.options import (
    Assignments,
    Corpus,
    Device,
    Encoding,
    IdColumn,
    Json,
    NewModel,
    Recipe,
    Seed,
    Teacher,
    TextColumns,
)
from jaxca.cli.sources import TABLES, write_table
from jaxca.config.settings import gather
from jaxca.errors import JaxcaError, log

if TYPE_CHECKING:
    from jaxca.estimators.classifier import Classifier

app = typer.Typer(help="Give texts a class, learnt from a label column.", no_args_is_help=True, rich_markup_mode=None)
Saved = Annotated[Path, Argument(metavar="CLASSIFIER", help="A folder from `jaxca classify train`.")]
LabelColumn = Annotated[str | None, Option(metavar="NAME", help="Of the table. [default: label]")]
TrainedLabelColumn = Annotated[str | None, Option(metavar="NAME", help="[default: as in training]")]
SHOWN = 100


@app.command()
def train(
    corpus: Corpus,
    output: NewModel,
    label_column: LabelColumn = None,
    multi_label: Annotated[
        bool, Option("--multi-label", help="A text can have several labels: a list, or a cell such as `a, b`.")
    ] = False,
    abstain: Annotated[bool, Option("--abstain", help="Give no class to a text that fits none.")] = False,
    updatable: Annotated[
        bool, Option("--updatable", help="Keep the texts in the folder, so that `classify update` can correct it.")
    ] = False,
    unlabelled: Annotated[
        list[Path] | None, Option(metavar="FILE", help="More texts to learn from. May repeat.")
    ] = None,
    vectors: Annotated[Path | None, Option(metavar="MODEL", help="Use this model's word vectors.")] = None,
    teacher: Teacher = None,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    seed: Seed = None,
    recipe: Recipe = None,
    assignments: Assignments = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Train a classifier on a table. Its rows with a blank label are learnt from too."""
    from jaxca.estimators.classifier import Classifier
    from jaxca.storage import locations

    switches = {"multi_label": multi_label, "abstain": abstain, "updatable": updatable}
    flags = {"seed": seed, "device": device} | {name: True for name, given in switches.items() if given}
    classifier = Classifier(**gather(recipe, flags, assignments or ()))
    locations.check_target(output, Classifier.kind)
    options: dict[str, Any] = {
        "label_column": label_column,
        "text_columns": text_columns,
        "encoding": encoding,
        "id_column": id_column,
    }
    doc2vec = opened(vectors, device) if vectors else None
    classifier.fit(corpus, None, unlabelled, vectors=doc2vec, teacher=teacher, **options)
    classifier.save(output)
    _report(output, as_json)


@app.command()
def update(
    model: Saved,
    corpus: Corpus,
    label_column: TrainedLabelColumn = None,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Learn new or corrected labels, and new classes. The classifier must have been trained with --updatable."""
    from jaxca.storage import locations

    with locations.locked(model):
        classifier = _opened(model).set_params(device=device or "auto")
        classifier.update(corpus, label_column=label_column, text_columns=text_columns, encoding=encoding)
        classifier.save(model)
        _report(model, as_json)


@app.command()
def predict(
    model: Saved,
    corpus: Annotated[list[Path] | None, Argument(metavar="[INPUT]...", help="Files of texts, or - for stdin.")] = None,
    texts: Annotated[list[str] | None, Option("--text", help="A text, in place of a file. May repeat.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help=f"A table: {', '.join(TABLES)}.")] = None,
    words: Annotated[int, Option(min=0, help="How many of the words behind each class to give.")] = 5,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    as_json: Json = False,
) -> None:
    """Give each text its class, that class's probability, and the words behind it."""
    from jaxca.data.read import read_documents

    if bool(corpus) == bool(texts):
        raise JaxcaError("give either a file of texts or --text.")
    if corpus and " " in str(corpus[0]) and "/" not in str(corpus[0]) and not corpus[0].exists():
        raise JaxcaError(f"there is no file '{corpus[0]}'. To classify these words themselves, put --text before them.")
    if output:
        check_output(output, [model, *(corpus or ())], TABLES)
    classifier = _opened(model)
    options = {"text_columns": text_columns or (), "id_column": id_column, "encoding": encoding}
    documents = read_documents(corpus or texts, **options, usual=classifier.columns)
    ids = documents.ids or list(map(str, range(len(documents.texts))))
    texts_read = documents.texts if output or as_json else documents.texts[:SHOWN]
    found = classifier.explain(texts_read, words)
    if as_json:
        for own in found:
            own["probabilities"] = {str(label): share for label, share in own["probabilities"].items()}
        print_json([{"id": i, "text": text} | own for i, text, own in zip(ids, texts_read, found, strict=True)])
    columns = _columns(found, classifier.get_params()["multi_label"])
    if output:
        with output_file(output, []) as file:
            write_table(file, {"id": ids, **columns, "text": texts_read})
        log.info(f"Wrote {len(ids):,} rows to {output}")
    elif not as_json:
        columns = {name: list(map(_shown, cells)) for name, cells in columns.items()}
        columns = {"id": ids[: len(found)], **columns, "text": [str(text)[:200] for text in texts_read]}
        print_table(list(columns), zip(*columns.values(), strict=True))
        if len(ids) > SHOWN:
            out.print(f"These are the first {SHOWN} of {len(ids):,} texts. --json and -o have all.")


@app.command()
def evaluate(
    model: Saved,
    corpus: Corpus,
    label_column: TrainedLabelColumn = None,
    output: Annotated[Path | None, Option("--output", "-o", help=f"A row for each class: {', '.join(TABLES)}.")] = None,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Score a classifier on a labelled table: each class's precision and recall, and the accuracy."""
    if output:
        check_output(output, [model, *corpus], TABLES)
    scores = _opened(model).evaluate(corpus, label_column=label_column, text_columns=text_columns, encoding=encoding)
    classes = scores["classes"]
    if output:
        with output_file(output, []) as file:
            write_table(file, {name: [own[name] for own in classes] for name in classes[0]})
    if as_json:
        print_json(scores)
        return
    print_table(list(classes[0]), ([str(own.pop("label")), *own.values()] for own in classes))
    names = {"accuracy": "accuracy", "micro_f1": "micro F1", "macro_f1": "macro F1"}
    names["calibration_error"] = "calibration error"
    if scores["refused"]:
        names["refused"] = "share with no class"
    figures = (f"{name} {scores[key]:.3f}" for key, name in names.items() if scores[key] is not None)
    out.print(f"\n{scores['texts']:,} texts: {', '.join(figures)}")


def _columns(explanations: list[dict[str, Any]], multi_label: bool) -> dict[str, list[Any]]:
    """Return a table of the labels, their probabilities and their words. With several labels, its cells are lists."""

    def cell(label: dict[str, Any], name: str) -> Any:
        return " ".join(word["word"] for word in label["words"]) if name == "words" else label[name]

    names = ("label", "probability", "words")
    if multi_label:
        return {name: [[cell(label, name) for label in own["labels"]] for own in explanations] for name in names}
    return {name: [cell(own, name) for own in explanations] for name in names}


def _shown(cell: Any) -> str:
    if isinstance(cell, list):
        return ", ".join(map(_shown, cell)) or "-"
    if cell is None:
        return "-"
    return f"{cell:.3f}" if isinstance(cell, float) else str(cell)


def _report(model: Path, as_json: bool) -> None:
    from jaxca.storage import locations

    counts = locations.manifest(model)["about"]["counts"]
    if as_json:
        print_json({"model": str(model), **counts})
    log.info(f"Saved {model}: {counts['classes']:,} classes, from {counts['labelled']:,} labelled texts")
    if counts.get("held_out_micro_f1") is not None:
        log.info(f"Micro F1 on held-out texts: {counts['held_out_micro_f1']:.3f}")
    elif counts["held_out_accuracy"] is not None:
        log.info(f"Accuracy on held-out texts: {counts['held_out_accuracy']:.3f}")


def _opened(model: Path) -> "Classifier":
    from jaxca.estimators.classifier import Classifier

    return Classifier.load(model)
