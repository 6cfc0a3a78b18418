"""Train a small stanza tagger from a CoNLL-U file, for use where stanza's own models cannot be downloaded.

python scripts/train_tagger.py TRAIN.conllu FOLDER --test TEST.conllu
jaxca train CORPUS -o MODEL --weights cnn --substitutes pos --set stanza_dir=FOLDER
"""

import argparse
import json
import tempfile
from pathlib import Path

from jaxca.data.read import read_documents
from jaxca.data.text.tagging import Stanza, tag_numbers
from jaxca.errors import JaxcaError, import_extra

PACKAGE = "local"

Sentence = list[tuple[str, str]]
"""Words with their universal tags."""


def train_tagger(treebank: Path, folder: Path, language: str = "en", steps: int = 1000, size: int = 96) -> None:
    """Add a tagger to the stanza model folder `folder`, which is made if need be."""
    tagger = import_extra("stanza.models.tagger", "stanza")
    sentences = read_sentences(treebank)
    # Texts often reach the tagger in lower case and without punctuation, so it learns that form too.
    sentences += filter(None, map(bare, sentences.copy()))
    with tempfile.TemporaryDirectory() as scratch:
        train, scored = Path(scratch, "train.conllu"), Path(scratch, "eval.conllu")
        write_sentences(train, sentences)
        write_sentences(scored, sentences[:1])
        options = {
            "train_file": train,
            "eval_file": scored,
            "eval_interval": steps,  # stanza must score something once; the last step is then the one that it saves
            "max_steps": steps,
            "max_steps_before_stop": steps + 1,
            "log_step": 100,
            "lang": language,
            "shorthand": f"{language}_{PACKAGE}",
            "save_dir": folder / language / "pos",
            "save_name": f"{PACKAGE}.pt",
            "batch_size": 32,
            "lr": 6e-3,
            "dropout": 0.25,
            "word_dropout": 0.15,
            "word_cutoff": 3,
            "num_layers": 1,
            "char_emb_dim": 24,
            "tag_emb_dim": 4,
            "composite_deep_biaff_hidden_dim": 4,
        }
        sizes = "hidden_dim", "char_hidden_dim", "word_emb_dim", "transformed_dim", "deep_biaff_hidden_dim"
        flags = [f"--{name}={value}" for name, value in (options | dict.fromkeys(sizes, size)).items()]
        tagger.main([*flags, "--no_pretrain", "--fix_eval_interval"])
    register(folder, language, "pos")


def register(folder: Path, language: str, processor: str) -> None:
    """Make `folder/language/processor/local.pt` the default in the folder's `resources.json`."""
    file = folder / "resources.json"
    resources = json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
    models = resources.setdefault(language, {"lang_name": language})
    models.setdefault(processor, {})[PACKAGE] = {}
    models.setdefault("packages", {}).setdefault("default", {})[processor] = PACKAGE
    file.write_text(json.dumps(resources, indent=1), encoding="utf-8")


def accuracy(sentences: list[Sentence], folder: Path, language: str = "en") -> float:
    """The share of words that get their universal tag, by the path that jaxca itself takes."""
    found = Stanza(language, str(folder), download=False).tag([[word for word, _ in words] for words in sentences])
    return float((found == tag_numbers([tag for _, tag in words] for words in sentences)).mean())


def bare(sentence: Sentence) -> Sentence:
    return [(word.lower(), tag) for word, tag in sentence if tag != "PUNCT"]


def read_sentences(treebank: Path) -> list[Sentence]:
    documents = read_documents(treebank)
    if not documents.tags:
        raise JaxcaError(f"{treebank} holds no tagged sentences. Give a file in CoNLL-U format, named *.conllu.")
    return [list(zip(*pair, strict=True)) for pair in zip(documents.texts, documents.tags, strict=True) if pair[0]]


def write_sentences(path: Path, sentences: list[Sentence]) -> None:
    with path.open("w", encoding="utf-8") as stream:
        for sentence in sentences:
            for number, (word, tag) in enumerate(sentence, 1):
                stream.write(f"{number}\t{word}\t_\t{tag}\t_\t_\t{number - 1}\tdep\t_\t_\n")
            stream.write("\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("treebank", type=Path, help="a CoNLL-U file to learn from")
    parser.add_argument("folder", type=Path, help="the stanza model folder to write")
    parser.add_argument("--test", type=Path, help="a CoNLL-U file to measure accuracy on")
    parser.add_argument("--language", default="en")
    parser.add_argument("--steps", type=int, default=1000, help="batches of 32 sentences")
    options = parser.parse_args()
    try:
        test = read_sentences(options.test) if options.test else []
        train_tagger(options.treebank, options.folder, options.language, options.steps)
    except JaxcaError as error:
        parser.exit(2, f"error: {error}\n")
    forms = {"as written": test, "in lower case without punctuation": [*map(bare, test)]} if test else {}
    for form, sentences in forms.items():
        print(f"UPOS accuracy, {form}: {accuracy(sentences, options.folder, options.language):.4f}")


if __name__ == "__main__":
    main()
