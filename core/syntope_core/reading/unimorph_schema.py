"""UniMorph's bundles of features, such as N;IN+ALL;PL, and their Universal equivalents."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import polars as pl

# Dimensions of the UniMorph schema (Sylak-Glassman, 2016), each with its features as patterns.
# Some are in the published tables, and not in the schema.
DIMENSIONS = {
    "pos": "N PROPN ADJ PRO CLF ART DET V ADV AUX V\\..+ ADP COMP CONJ NUM PART INTJ",
    "person": "[0-4] INCL EXCL PRX PROXI OBVI?",
    "number": "SG PL DU TRI PAUC PC GRPL GPAUC INVN",
    "case": "NOM ACC ERG ABS NOMS DAT BEN PRP GEN REL PRT INS COM VOC COMPV EQTV PRIV PROPR AVR "
    "FRML TRANS BYWAY INTER AT POST IN CIRC ANTE APUD ON ONHR ONVR SUB REM PROXM ESS ALL ABL "
    "APPRX TERM LOC PROL VERS DISTR CAUSV EXCLV",
    "gender": "MASC FEM NEUT BANTU?[0-9-]+ NAKH[0-9]",
    "tense": "PRS PST FUT NFUT IMMED HOD 1DAY RCT RMT",
    "mood": "IND SBJV REAL IRR AUPRP AUNPRP IMP COND PURP INTEN POT LKLY ADM OBLIG DEB PERM DED "
    "SIM OPT",
    "aspect": "IPFV PFV PRF PROG PROSP ITER HAB",
    "voice": "ACT MID PASS ANTIP DIR INV AGFOC PFOC LFOC BFOC ACFOC IFOC CFOC",
    "polarity": "POS NEG",
    "definiteness": "DEF NDEF INDF SPEC NSPEC",
    "animacy": "ANIM INAN HUM NHUM",
    "comparison": "CMPR SPRL AB RL EQT",
    "politeness": "INFM FORM ELEV HUMB POL MPOL AVOID LOW HIGH STELE?V STSUPR LIT FOREG COL",
    "possession": "ALN NALN PSS.*",
    "finiteness": "FIN NFIN",
    "evidentiality": "FH DRCT SEN VISU NVSEN AUD NFH QUOT RPRT HRSY INFER ASSUM",
    "interrogativity": "DECL INT",
    "valency": "IMPRS INTR TR DITR REFL RECP CAUS APPL",
    "deixis": "PROX MED REMT REF1 REF2 NOREF PHOR VIS NVIS ABV EVEN BEL",
    "aktionsart": "STAT DYN TEL ATEL PCT DUR ACH ACCMP SEMEL ACTY",
}
NO_FORM = ("", "-", "--", "—")  # in a cell that a paradigm lacks

_UNIVERSAL_TAGS = {
    "N": "NOUN",
    "V": "VERB",
    "PRO": "PRON",
    "ART": "DET",
    "CLF": "NOUN",
    "COMP": "SCONJ",
    "CONJ": "CCONJ",
}
# For each feature of Universal Dependencies, UniMorph's features with their values there. Only
# those are listed that have one equivalent among the values that all languages share.
_EQUIVALENTS = {
    "Animacy": "ANIM:Anim INAN:Inan HUM:Hum NHUM:Nhum",
    "Aspect": "IPFV:Imp PFV:Perf PRF:Perf PROG:Prog PROSP:Prosp ITER:Iter HAB:Hab",
    "Case": "NOM:Nom NOMS:Nom ACC:Acc ERG:Erg ABS:Abs DAT:Dat BEN:Ben GEN:Gen PRT:Par INS:Ins "
    "COM:Com VOC:Voc COMPV:Cmp EQTV:Equ PRIV:Abe FRML:Ess TRANS:Tra TERM:Ter PRP:Cau DISTR:Dis "
    "LOC:Loc ESS:Loc ABL:Abl ALL:All IN+ESS:Ine IN+ABL:Ela IN+ALL:Ill AT+ESS:Ade AT+ABL:Abl "
    "AT+ALL:All ON+ESS:Sup ON+ABL:Del ON+ALL:Sbl",
    "Definite": "DEF:Def INDF:Ind NDEF:Ind SPEC:Spec",
    "Degree": "CMPR:Cmp SPRL:Sup EQT:Equ",
    "Evident": "FH:Fh NFH:Nfh",
    "Gender": "MASC:Masc FEM:Fem NEUT:Neut MASC+FEM:Com",
    "Mood": "IND:Ind SBJV:Sub IMP:Imp COND:Cnd POT:Pot OPT:Opt IRR:Irr PURP:Prp ADM:Adm OBLIG:Nec "
    "DEB:Nec QUOT:Qot",
    "Number": "SG:Sing PL:Plur DU:Dual TRI:Tri PAUC:Pauc GRPL:Grpl GPAUC:Grpa INVN:Inv",
    "Person": "0:0 1:1 2:2 3:3 4:4",
    "Clusivity": "INCL:In EXCL:Ex",
    "Polarity": "NEG:Neg",  # treebanks seldom mark the positive
    "Polite": "INFM:Infm FORM:Form ELEV:Elev HUMB:Humb",
    "Tense": "PRS:Pres PST:Past FUT:Fut",
    "VerbForm": "FIN:Fin NFIN:Inf V.PTCP:Part V.CVB:Conv V.MSDR:Vnoun",
    "Voice": "ACT:Act MID:Mid PASS:Pass ANTIP:Antip CAUS:Cau RECP:Rcp",
}
_UNIVERSAL_FEATURES = {
    own: (name, value)
    for name, pairs in _EQUIVALENTS.items()
    for own, value in (pair.split(":") for pair in pairs.split())
}
_FINITE = {"Mood", "Person", "Tense"}
_POSSESSOR = re.compile(r"PSS\(?([1-3])[,;]?([SP])?")  # PSS3S, or PSS(3,SG)


@cache
def features_of(bundle: str) -> tuple[str, ...]:
    """The features of a bundle such as N;IN+ALL;PL.

    Since version 4, some are in groups. A noun's case, as in N;GEN(PL), and a verb's subject, as in
    V;NOM(1,SG), hold the form's own features. Any other group is one feature.
    """
    written = _split(bundle)
    is_verb = "V" in written
    features: list[str] = []
    for feature in written:
        head, _, inner = feature.partition("(")
        if inner and (head == "NOM" if is_verb else dimension_of(head) == "case"):
            features += _split(inner[:-1]) if is_verb else [head, *_split(inner[:-1])]
        else:
            features.append(feature)
    return tuple(features)


def _split(features: str) -> list[str]:
    """Cut at each semicolon or comma that is outside all brackets."""
    parts, depth = [""], 0
    for character in features:
        depth += (character in "({") - (character in ")}")
        if character in ";," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


@cache
def dimension_of(feature: str) -> str | None:
    """A compound such as IN+ALL, NOM/ACC or non{NOM} has the dimension of its first known part."""
    if "(" in feature:
        return "possession" if feature.startswith("PSS") else None
    for part in re.split("[+/{}]", feature.upper()):
        for name, patterns in DIMENSIONS.items():
            if re.fullmatch(patterns.replace(" ", "|"), part):
                return name
    return None


def is_bundle(cell: str) -> bool:
    """Whether a cell has a part of speech, and most of its features are the schema's."""
    features = features_of(cell)
    n_known = sum(bool(dimension_of(feature)) for feature in features)
    return bool(part_of_speech(cell)) and 2 * n_known >= len(features) and cell.isupper()


def part_of_speech(bundle: str) -> str | None:
    """A participle, converb or masdar is a V."""
    found = (feature for feature in features_of(bundle) if dimension_of(feature) == "pos")
    return next(found, "").partition(".")[0] or None


def universal_tag(bundle: str) -> str | None:
    own = part_of_speech(bundle)
    return own and _UNIVERSAL_TAGS.get(own, own)


def universal_features(bundle: str) -> str:
    """A bundle as CoNLL-U's FEATS, without the features that have no equivalent there."""
    pairs = set()
    for feature in features_of(bundle):
        pairs |= {_UNIVERSAL_FEATURES.get(each) for each in feature.split("/")}
        if possessor := _POSSESSOR.match(feature):
            pairs.add(("Person[psor]", possessor[1]))
            if possessor[2]:
                pairs.add(("Number[psor]", "Sing" if possessor[2] == "S" else "Plur"))
    known = list(filter(None, pairs))
    names = {name for name, _ in known}
    if ("VerbForm", "Inf") in known and re.search(r"V\.(PTCP|CVB|MSDR)", bundle):
        known.remove(("VerbForm", "Inf"))  # NFIN then only says that it is not finite
    if part_of_speech(bundle) in ("V", "AUX") and "VerbForm" not in names and names & _FINITE:
        known.append(("VerbForm", "Fin"))
    return joined(known)


def in_romance_manner(features: pl.Expr) -> pl.Expr:
    """Romance treebanks have the imperfect as a tense, a gerund, and no aspect or polarity."""
    features = features.str.replace(r"^(Aspect=Imp\|.*Tense=)Past", "${1}Imp")
    features = features.str.replace_all(r"^Aspect=\w+\|?|\|Polarity=Neg", "")
    return features.str.replace(r"(?:Tense=Pres\|)?VerbForm=Conv", "VerbForm=Ger")


def joined(features: Iterable[tuple[str, str]]) -> str:
    """Names and values in the one order that CoNLL-U allows."""
    values = defaultdict(set)
    for name, value in features:
        values[name].add(value)
    written = (f"{name}={','.join(sorted(of, key=str.lower))}" for name, of in values.items())
    return "|".join(sorted(written, key=str.lower))
