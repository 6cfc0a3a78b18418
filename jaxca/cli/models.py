"""Commands that make, change or describe a document model."""

from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from jaxca.cli import jobs
from jaxca.cli.console import check_output, check_outside, out, plain, print_json, print_table
from jaxca.cli.options import (
    CHECKPOINTS,
    Assignments,
    CheckpointDir,
    CheckpointEvery,
    Corpus,
    Device,
    Distributed,
    Encoding,
    Exclude,
    IdColumn,
    Include,
    Json,
    KeepColumns,
    Metrics,
    Model,
    NewModel,
    Recipe,
    Seed,
    Teacher,
    TextColumns,
    choosing_files,
    reading,
)
from jaxca.config.documents import DocumentSettings
from jaxca.config.settings import gather
from jaxca.errors import JaxcaError, log

if TYPE_CHECKING:
    from jaxca.estimators.doc2vec import Doc2Vec


def opened(model: Path, device: str | None = None) -> "Doc2Vec":
    from jaxca.estimators.doc2vec import Doc2Vec

    return Doc2Vec.load(model).set_params(device=device or "auto")


def train(
    corpus: Corpus,
    output: NewModel,
    teacher: Teacher = None,
    weights: Annotated[str | None, Option(help="context, idf, none, cnn or gru. [default: context]")] = None,
    vector_size: Annotated[int | None, Option(help="[default: 300]")] = None,
    epochs: Annotated[int | None, Option(help="[default: from the corpus's size]")] = None,
    seed: Seed = None,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    keep_columns: KeepColumns = None,
    chunk: Annotated[bool, Option("--chunk", help="Cut a folder's files at their headings and paragraphs.")] = False,
    include: Include = None,
    exclude: Exclude = None,
    substitutes: Annotated[str | None, Option(help="global, or pos for the same part of speech.")] = None,
    temperature: Annotated[float | None, Option(help="Of the softmax over raw weights.")] = None,
    dev: Annotated[Path | None, Option(metavar="PAIRS", help="Rated pairs that choose the temperature.")] = None,
    init_vectors: Annotated[str | None, Option(metavar="FILE", help="Pretrained word vectors to start from.")] = None,
    cache_dir: Annotated[Path | None, Option(help="Keep finished stages here, and reuse them in other runs.")] = None,
    recipe: Recipe = None,
    assignments: Assignments = None,
    device: Device = None,
    checkpoint_dir: CheckpointDir = CHECKPOINTS,
    checkpoint_every: CheckpointEvery = 60,
    distributed: Distributed = False,
    metrics: Metrics = None,
    force: Annotated[bool, Option("--force", help="Replace a model whose documents were added or removed.")] = False,
    as_json: Json = False,
) -> None:
    """Train document vectors on a corpus."""
    from jaxca.storage import locations

    flags: dict[str, Any] = {"weights": weights, "vector_size": vector_size, "epochs": epochs, "seed": seed}
    flags |= {"device": device, "substitutes": substitutes, "temperature": temperature, "init_vectors": init_vectors}
    settings = gather(recipe, flags, assignments or ())
    DocumentSettings.of(settings)
    locations.check_target(output, "document")
    check_outside(output, cache_dir)
    revision = None if force else _check_replaceable(output)
    if metrics:
        check_output(metrics, [*corpus, output, *(Path(file) for file in (recipe, dev, init_vectors) if file)])
    from jaxca.estimators.doc2vec import Doc2Vec

    with jobs.training(output, checkpoint_dir, checkpoint_every, settings.get("device"), metrics, distributed) as leads:
        model = Doc2Vec(**settings)
        options = reading(text_columns, id_column, keep_columns, encoding)
        model.fit(
            corpus,
            teacher=teacher,
            dev=dev,
            cache_dir=cache_dir,
            chunk=chunk,
            **choosing_files(include, exclude),
            **options,
        )
        if leads:
            if not force and locations.manifest_if_any(output).get("checksum") != revision:
                _check_replaceable(output)
            model.save(output)
            _report(output, as_json)


def add(
    model: Model,
    corpus: Corpus,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    keep_columns: KeepColumns = None,
    include: Include = None,
    exclude: Exclude = None,
    replace: Annotated[bool, Option("--replace", help="Replace the stored documents that have the same ids.")] = False,
    teacher: Annotated[str | None, Option(metavar="NAME|FOLDER", help="The model's teacher, if it has moved.")] = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Embed more documents and store them in a model. The others stay as they are."""
    from jaxca.storage import locations

    with locations.locked(model):
        loaded = opened(model, device)
        options = reading(text_columns, id_column, keep_columns, encoding)
        loaded.add(corpus, replace=replace, teacher=teacher, **choosing_files(include, exclude), **options)
        loaded.save(model)
        _report(model, as_json, unknown_share=loaded.unknown_share_)


def retrain(
    model: Model,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Write a new model, and leave this one as it is.")
    ] = None,
    teacher: Annotated[str | None, Option(metavar="NAME|FOLDER", help="Another teacher; None for none.")] = None,
    seed: Seed = None,
    recipe: Recipe = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; None unsets it. May repeat.")
    ] = None,
    device: Device = None,
    checkpoint_dir: CheckpointDir = CHECKPOINTS,
    checkpoint_every: CheckpointEvery = 60,
    distributed: Distributed = False,
    metrics: Metrics = None,
    as_json: Json = False,
) -> None:
    """Train a model again on the texts that it holds, with the same ids, columns and settings."""
    from jaxca.storage import locations

    settings = gather(recipe, {"seed": seed, "device": device}, assignments or ())
    settings = {key: None if value in ("None", "null") else value for key, value in settings.items()}
    target = output or model
    locations.manifest(model)
    locations.check_target(target, "document")
    if target.resolve() != model.resolve():
        check_outside(model, target, checkpoint_dir, metrics)
        _check_replaceable(target, "Choose another output.")
    if metrics:
        check_output(metrics, [model, target, *([recipe] if recipe else [])])
    with (
        jobs.training(target, checkpoint_dir, checkpoint_every, settings.get("device"), metrics, distributed) as leads,
        locations.locked(model) if leads and target.resolve() == model.resolve() else nullcontext(),
    ):
        loaded = opened(model).retrain(teacher=False if teacher in ("None", "none") else teacher, **settings)
        if leads:
            loaded.save(target)
            _report(target, as_json)


def learn(
    model: Model,
    pairs: Annotated[Path, Argument(metavar="PAIRS", help="A table of queries, each with its right document's id.")],
    query_column: Annotated[str, Option(metavar="NAME", help="The column of the queries.")] = "query",
    id_column: Annotated[str, Option(metavar="NAME", help="The column of the documents' ids.")] = "id",
    encoding: Encoding = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Improve search from past questions or clicks. The model changes only if held-out queries do no worse."""
    from jaxca.storage import locations

    with locations.locked(model):
        loaded = opened(model, device)
        loaded.learn(pairs, query_column=query_column, id_column=id_column, encoding=encoding)
        if loaded.learning_["kept"]:
            loaded.save(model)
        if as_json or loaded.learning_["kept"]:
            _report(model, as_json, **loaded.learning_)


def remove(model: Model, ids: Annotated[list[str], Argument(metavar="ID...")], as_json: Json = False) -> None:
    """Drop documents from a model, with their texts and vectors."""
    from jaxca.storage import locations

    with locations.locked(model):
        opened(model).remove(ids).save(model)
        _report(model, as_json)


def info(
    model: Model,
    verify: Annotated[bool, Option("--verify", help="Check every byte now.")] = False,
    as_json: Json = False,
) -> None:
    """Show a model's size, settings, losses, and the user data that it holds."""
    from jaxca.storage import locations

    stored, manifest = locations.load(model), locations.manifest(model)
    if verify:
        stored.verify()
        log.info("Every file matches its checksum.")
    about = manifest["about"]
    facts = {"kind": manifest["kind"], "format_version": manifest["jaxca_format_version"], **about.get("counts", {})}
    teacher = about.get("encoder", {}).get("teacher")
    if teacher:
        facts["teacher"] = teacher["name"] or "a Python function"
    facts |= {"fingerprint": about.get("fingerprint"), "versions": manifest["versions"]}
    details = {name: about.get(name, {}) for name in ("user_data", "history", "settings")}
    if as_json:
        print_json(facts | details)
        return
    for name, value in facts.items():
        if value is not None:
            out.print(f"{name}: {_flat(value)}", soft_wrap=True)
    out.print("\nUser data in this folder", style="bold")
    for line in details["user_data"]:
        out.print(f"- {plain(line)}")
    last = {record["stage"]: record for record in details["history"] if "loss" in record}
    print_table(("stage", "epochs", "last loss"), ((name, r["epoch"], r["loss"]) for name, r in last.items()), " ")
    out.print(f"\nsettings: {_flat(details['settings'])}")


def _check_replaceable(output: Path, advice: str = "To replace it all the same, add --force.") -> int | None:
    """Refuse to undo the additions and removals of the model at `output`. Returns its revision."""
    from jaxca.storage import locations

    manifest = locations.manifest_if_any(output)
    about = manifest.get("about", {})
    if manifest.get("jaxca_format_version") == 1:
        with suppress(JaxcaError):  # a damaged model may be replaced
            about = vars(opened(output).model.record)
    if about.get("added") or about.get("removed"):
        raise JaxcaError(
            f"{output} has had {about['added']:,} document(s) added and {about['removed']:,} removed, and training "
            f"over it would undo that. To learn again from the documents that it holds, run: jaxca retrain {output}. "
            f"{advice}"
        )
    if about.get("counts", {}).get("pairs"):
        raise JaxcaError(
            f"{output} has learnt from {about['counts']['pairs']:,} pair(s), and training over it would lose them. "
            f"To train again and keep them, run: jaxca retrain {output}. {advice}"
        )
    return manifest.get("checksum")


def _flat(value: Any) -> str:
    return plain(", ".join(f"{key}={item}" for key, item in value.items()) if isinstance(value, dict) else value)


def _report(model: Path, as_json: bool, **more: Any) -> None:
    from jaxca.data.urls import display_name
    from jaxca.storage import locations

    counts = locations.manifest(model)["about"]["counts"]
    if as_json:
        print_json({"model": display_name(model), **counts, **more})
    else:
        log.info(f"Saved {display_name(model)}: {counts['documents']:,} documents, {counts['words']:,} words")


COMMANDS: list[Any] = [train, add, remove, retrain, learn, info]
