"""Word-overlap measures of descriptions, as URF-HVAA computes them. Needs the `descriptions` extra."""

from collections.abc import Sequence
from statistics import fmean

from nltk.corpus import wordnet
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from nltk.translate.meteor_score import single_meteor_score
from pycocoevalcap.cider.cider import Cider
from rouge_score.rouge_scorer import RougeScorer

from keenwatch.evaluation.references import Described

_BLEU_WEIGHTS = [(1 / order,) * order for order in range(1, 5)]


def measure_descriptions(pairs: Sequence[Described]) -> dict[str, float | None]:
    """METEOR is None where NLTK's WordNet data is not installed."""
    rouge = RougeScorer(["rougeL"], use_stemmer=True)
    cider, _ = Cider().compute_score(
        {pair.video: [pair.reference] for pair in pairs}, {pair.video: [pair.description] for pair in pairs}
    )
    return {
        "videos": len(pairs),
        "bleu": fmean(map(_bleu, pairs)),
        "rouge_l": fmean(rouge.score(pair.reference, pair.description)["rougeL"].fmeasure for pair in pairs),
        "meteor": _mean_meteor(pairs),
        "cider": float(cider),
    }


def _bleu(pair: Described) -> float:
    """The sum of BLEU-1 to BLEU-4, so from 0 to 4."""
    smoothing = SmoothingFunction().method4
    return float(sum(sentence_bleu([pair.reference.split()], pair.description.split(), _BLEU_WEIGHTS, smoothing)))


def _mean_meteor(pairs: Sequence[Described]) -> float | None:
    try:
        wordnet.ensure_loaded()
    except LookupError:
        return None
    return fmean(
        single_meteor_score(pair.reference.split(), pair.description.split(), wordnet=wordnet) for pair in pairs
    )
