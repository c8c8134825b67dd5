"""TFDS builders: thin wrappers that download, verify and cache what the readers read."""

import abc
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from seq2seq_ctx.corpora import chat
from seq2seq_ctx.corpora.archive import fingerprint
from seq2seq_ctx.corpora.cornell import read_cornell
from seq2seq_ctx.corpora.dailydialog import read_dailydialog
from seq2seq_ctx.corpora.dialogue import FIELDS, SPLITS, Dialogue
from seq2seq_ctx.corpora.swda import read_swda
from seq2seq_ctx.errors import DataError


def data_root(data_dir: str | None) -> Path:
    return Path(data_dir or tfds.core.constants.get_default_data_dir()).expanduser()


class DialogueBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """One example is one conversation: its raw `turns`, their `speakers` and any labels, `acts`."""

    VERSION = tfds.core.Version("1.1.0")
    URL: ClassVar[str]
    FOLDERS: ClassVar[tuple[str, ...]]  # what the archive's folder is called once unpacked

    def __init__(
        self,
        *,
        data_dir: str | None = None,
        manual_dir: str | None = None,
        variant: str = "default",
    ) -> None:
        """Reads the user's copy in `manual_dir` if there is one, and the official archive if not.

        A copy is accepted on its contents, and cached under their hash so that an edit is seen.
        """
        root = data_root(data_dir)
        self.manual_dir = Path(manual_dir or root / "downloads" / "manual").expanduser()
        places = [self.manual_dir / name.partition("/")[0] for name in self.downloads]
        places += [self.manual_dir / name for name in self.FOLDERS]
        if self.manual_dir.name in self.FOLDERS:
            places.append(self.manual_dir)
        self.copy = next((place for place in places if place.exists()), None)
        self.variant = variant
        name = f"{variant}_{fingerprint(self.copy) if self.copy else 'official'}"
        super().__init__(data_dir=root, config=tfds.core.BuilderConfig(name=name))

    @property
    def downloads(self) -> dict[str, str]:
        """The address of each file, by its place in `manual_dir`."""
        return {self.URL.rpartition("/")[2]: self.URL}

    def fetch(self, manager: tfds.download.DownloadManager) -> Any:
        """Returns what `read` takes."""
        return self.copy or Path(manager.download(self.URL))

    @abc.abstractmethod
    def read(self, source: Any) -> Iterator[Dialogue]: ...

    def _info(self) -> tfds.core.DatasetInfo:
        texts = tfds.features.Sequence(tfds.features.Text())
        features = tfds.features.FeaturesDict(dict.fromkeys(FIELDS, texts))
        return tfds.core.DatasetInfo(builder=self, description=self.__doc__, features=features)

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        splits: dict[str, list[Dialogue]] = {split: [] for split in SPLITS}
        for dialogue in self.read(self.fetch(dl_manager)):
            splits[dialogue.split].append(dialogue)
        if empty := [split for split in SPLITS if not splits[split]]:
            raise DataError(f"{self.copy} is incomplete: it has nothing for the {empty[0]} split.")
        return {split: self._generate_examples(splits[split]) for split in SPLITS}

    def _generate_examples(self, dialogues: list[Dialogue]) -> Iterator[tuple[int, Any]]:
        for number, dialogue in enumerate(dialogues):
            yield number, {field: getattr(dialogue, field) for field in FIELDS}


class CornellMovieDialogs(DialogueBuilder):
    """Conversations from 617 film scripts (Danescu-Niculescu-Mizil and Lee 2011)."""

    URL = "https://www.cs.cornell.edu/~cristian/data/cornell_movie_dialogs_corpus.zip"
    FOLDERS = ("cornell movie-dialogs corpus", "cornell_movie_dialogs_corpus")

    def read(self, source: Path) -> Iterator[Dialogue]:
        return read_cornell(source)


class SwitchboardActs(DialogueBuilder):
    """1,155 telephone calls with dialogue acts (Jurafsky, Shriberg and Biasca 1997).

    The variant names the act mapping.
    """

    URL = "https://github.com/cgpotts/swda/raw/master/swda.zip"
    FOLDERS = ("swda",)

    def read(self, source: Path) -> Iterator[Dialogue]:
        return read_swda(source, self.variant)


class DailyDialog(DialogueBuilder):
    """13,118 everyday conversations (Li et al. 2017). The variant "act" has acts, not emotions."""

    URL = "http://yanran.li/files/ijcnlp_dailydialog.zip"
    FOLDERS = ("ijcnlp_dailydialog",)

    def read(self, source: Path) -> Iterator[Dialogue]:
        return read_dailydialog(source, "act" if self.variant == "act" else "emotion")


class CasualChat(DialogueBuilder):
    """Parts of Topical-Chat, Synthetic-Persona-Chat and Commonsense-Dialogues."""

    VERSION = tfds.core.Version("1.2.0")
    FOLDERS = ("chat",)

    @property
    def downloads(self) -> dict[str, str]:
        return {f"chat/{name}": address for name, address in chat.FILES.items()}

    def fetch(self, manager: tfds.download.DownloadManager) -> dict[str, Path]:
        if self.copy:
            return {name: self.copy / name for name in chat.FILES}
        return {name: Path(path) for name, path in manager.download(chat.FILES).items()}

    def read(self, source: dict[str, Path]) -> Iterator[Dialogue]:
        return chat.read_chat(source)
