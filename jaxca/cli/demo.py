"""`jaxca demo`: both systems, on data that is already installed."""

from pathlib import Path

from jaxca.cli import reporting, topics
from jaxca.cli.console import out, print_table
from jaxca.cli.inspect import print_weights
from jaxca.cli.search import print_documents

QUERY = "Firefighters are battling a large bushfire that threatens homes south of Sydney"


def demo() -> None:
    """Run both systems end to end, on data that is already installed."""
    import numpy as np
    from gensim.test.utils import datapath

    from jaxca.data.read import Pairs
    from jaxca.estimators.doc2vec import Doc2Vec

    reporting.EPOCH_LINES.set(False)
    background, rated = (
        Path(datapath(name)).read_text("latin-1").splitlines() for name in ("lee_background.cor", "lee.cor")
    )
    first, second = np.triu_indices(len(rated), 1)
    ratings = np.loadtxt(datapath("similarities0-1.txt"))[first, second]
    pairs = Pairs([rated[i] for i in first], [rated[i] for i in second], ratings)

    out.rule(f"1. Document vectors, on the {len(background + rated)} news items of the Lee corpus")
    models = {weights: Doc2Vec(weights=weights).fit(background + rated) for weights in ("none", "idf", "cnn")}
    print_documents(models["cnn"].similar([QUERY], k=3)[0], f"Nearest to: {QUERY}")
    out.print("\nThe weight of each word, from how far replacing it moves the vector", style="bold")
    print_weights([("query", *models["cnn"].word_weights([QUERY])[0])])
    out.print()
    scores = ((weights, *model.evaluate(pairs).values()) for weights, model in models.items())
    print_table(("weights", "pairs", "pearson", "spearman"), scores, "Correlation with human ratings (Lee et al. 2005)")
    out.rule("2. The topic of a user's next query")
    topics.demo()
