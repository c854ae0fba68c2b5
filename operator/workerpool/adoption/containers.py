"""What a pod's containers run, read from their commands."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, pairwise

from workerpool.api.names import Json

SHELLS = ("sh", "bash", "ash", "dash", "zsh")
FRAMEWORKS = ("sidekiq", "celery", "dramatiq", "n8n", "rq")
LONGEST_SCRIPT = 100_000

_PASS_SIGNALS_ON = ("tini", "tini-static", "dumb-init", "catatonit", "env", "exec", "then", "else", "do")
_SIDECAR = re.compile(
    r"proxy|sidecar|envoy|pgbouncer|exporter|vault|fluent|otel|statsd|git-sync|groomer|nginx|^(redis|valkey)$"
)


def program(words: list[str]) -> str:
    return words[0].rpartition("/")[2] if words else ""


def unwrapped(words: list[str]) -> list[str]:
    """Without the init, `env`, `exec` and assignments that come before the program."""
    return list(dropwhile(lambda word: program([word]) in _PASS_SIGNALS_ON or re.match(r"-|\w+=", word), words))


def script_of(words: list[str]) -> str | None:
    """What a shell is given with -c."""
    if program(words) not in SHELLS:
        return None
    rest = list(dropwhile(lambda word: not re.fullmatch(r"-[a-z]*c[a-z]*", word), words))
    return next((word for word in rest if not word.startswith("-")), None)


def commands_in(script: str) -> list[list[str]]:
    """Each command's words. A pipeline is one command, with | among its words."""
    lines = re.sub(r"(?m)(^|[ \t])#[^\n]*$", "", script[:LONGEST_SCRIPT]).replace("\\\n", " ")
    lexer = shlex.shlex(re.sub(r"[0-9]?>&[0-9]", "", lines), posix=True, punctuation_chars=";&|\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        words = list(lexer)
    except ValueError:
        words = lines.split()
    commands: list[list[str]] = [[]]
    for word in words:
        if word != "|" and word and not word.strip(";&|\n"):
            commands.append([])
        else:
            commands[-1].append(word)
    return [command for command in commands if command]


@dataclass(frozen=True)
class Container:
    body: Json
    field: str

    @property
    def name(self) -> str:
        return str(self.body["name"])

    @property
    def image_name(self) -> str:
        return re.split("[:@]", self.body.get("image", "").rpartition("/")[2])[0]

    @property
    def words(self) -> list[str]:
        return [*self.body.get("command", ()), *self.body.get("args", ())]

    @cached_property
    def argv(self) -> list[str]:
        return unwrapped(self.words)

    @property
    def argv_field(self) -> str:
        return f"{self.field}.{'args' if self.body.get('args') or 'command' not in self.body else 'command'}"

    @cached_property
    def commands(self) -> list[list[str]]:
        script = script_of(self.argv)
        return [self.argv] if script is None else commands_in(script)

    @cached_property
    def _framework_and_words(self) -> tuple[str | None, list[str]]:
        for words in reversed(self.commands):
            for index, (before, word) in enumerate(pairwise(["", *words])):
                name = program([word]).removesuffix("-cluster")
                if name in FRAMEWORKS and (before in ("-m", "--") or not before.startswith("-")):
                    return name, words[index + 1 :]
        every_word = [word for words in (self.words, *self.commands) for word in words]
        return "n8n" if self.image_name == "n8n" else None, every_word

    @property
    def framework(self) -> str | None:
        return self._framework_and_words[0]

    def option(self, *flags: str) -> str | None:
        """The value of an option of the framework's command: -t 5, -t5 or --timeout=5."""
        words = self._framework_and_words[1]
        found = None
        for word, following in pairwise([*words, ""]):
            for flag in flags:
                if word == flag:
                    found = following
                elif joined := re.fullmatch(f"{flag}=(.*)" if flag.startswith("--") else f"{flag}([0-9$].*)", word):
                    found = joined[1]
        return found


def workers_and_sidecars(template: Json) -> tuple[list[Container], list[Container]]:
    """The main worker comes first. Another container of its image is taken for a worker too."""
    containers = [
        Container(body, f"spec.template.spec.containers[{index}]")
        for index, body in enumerate(template["spec"]["containers"])
    ]
    default = template.get("metadata", {}).get("annotations", {}).get("kubectl.kubernetes.io/default-container")
    ranked = sorted(
        containers,
        key=lambda each: (
            each.name != default,
            each.framework is None,
            bool(_SIDECAR.search(each.name) or _SIDECAR.search(each.image_name)),
            "worker" not in each.name,
        ),
    )
    main = ranked[0]

    def works(container: Container) -> bool:
        alike = container.image_name == main.image_name or "worker" in container.name
        return container is main or alike or container.framework is not None

    return [each for each in ranked if works(each)], [each for each in containers if not works(each)]
