"""The Java programs that pycocoevalcap ships.

Its own wrappers for the tokenizer and SPICE write into site-packages, and the second downloads
without a checksum. So those two are run from here, with the same options.
"""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.tokenizer import ptbtokenizer

from vlrepro.config.captions import Spice
from vlrepro.errors import InputError

PACKAGE = Path(ptbtokenizer.__file__).parents[1]
CORENLP_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
INSTALL = "Install Java; on Debian or Ubuntu, that is default-jre-headless."

Captions = Mapping[int, Sequence[str]]


def require_java() -> None:
    if not shutil.which("java"):
        raise InputError(
            f"the PTB tokenizer and METEOR need `java`, which is not on PATH. {INSTALL}"
        )


def ptb(lines: Sequence[str]) -> list[str]:
    require_java()
    jar = PACKAGE / "tokenizer" / ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR
    command = ["java", "-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer"]
    given = "".join(f"{line}\n" for line in lines)
    output = _run([*command, "-preserveLines", "-lowerCase"], given, "the PTB tokenizer", INSTALL)
    if len(tokenized := output.split("\n")[:-1]) != len(lines):
        raise InputError(
            f"the PTB tokenizer made {len(tokenized):,} lines of {len(lines):,} captions. {INSTALL}"
        )
    dropped = set(ptbtokenizer.PUNCTUATIONS)
    return [" ".join(w for w in line.rstrip().split(" ") if w not in dropped) for line in tokenized]


def meteor(truth: Captions, said: Captions) -> float:
    require_java()
    scorer = Meteor()
    try:
        return float(scorer.compute_score(truth, said)[0])
    except (OSError, ValueError):
        scorer.lock.release()  # or its destructor would wait for ever
        scorer.meteor_p.kill()
        cause = scorer.meteor_p.communicate()[1].decode(errors="replace").strip()[:300]
        raise InputError(
            f"METEOR's Java process stopped: {cause or 'no message'}\n"
            f"It needs 2 GB of memory and a working Java. {INSTALL}"
        ) from None


def spice(truth: Captions, said: Captions, config: Spice) -> float:
    jars = [Path(config.jars).expanduser() / name for name in CORENLP_JARS]
    if missing := [str(jar) for jar in jars if not jar.is_file()]:
        raise InputError(f"SPICE needs {' and '.join(missing)}, from Stanford CoreNLP 3.6.0.")
    path = os.pathsep.join(map(str, [PACKAGE / "spice" / "spice-1.0.jar", *jars]))
    command = [
        str(Path(config.java).expanduser()),
        "-Xmx8G",
        "-cp",
        path,
        "edu.anu.spice.SpiceScorer",
    ]
    items = [{"image_id": id_, "test": said[id_][0], "refs": truth[id_]} for id_ in said]
    with tempfile.TemporaryDirectory() as folder:
        given, scored = Path(folder, "captions.json"), Path(folder, "scores.json")
        given.write_text(json.dumps(items))
        options = [str(given), "-out", str(scored), "-subset", "-silent"]
        _run([*command, *options], "", "SPICE", "Name a Java 8 as SPICE's `java`.")
        return statistics.fmean(i["scores"]["All"]["f"] for i in json.loads(scored.read_bytes()))


def _run(command: list[str], given: str, name: str, cure: str) -> str:
    try:
        return subprocess.run(
            command, input=given.encode(), capture_output=True, check=True
        ).stdout.decode()
    except OSError as error:
        raise InputError(f"{name} cannot start: {error}. {cure}") from None
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").strip()[-500:]
        raise InputError(f"{name} failed: {cause or 'no message'}\n{cure}") from None
