"""An FAQ in its model folder. One file holds all that an edit changes, so none is half made."""

from seq2seq_ctx.assembly.faq import Faq
from seq2seq_ctx.assembly.published import sentence_encoder
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.storage import files, pretrained
from seq2seq_ctx.storage.folder import ANSWERS, SENTENCES, ModelFolder
from seq2seq_ctx.storage.weights import named_weights


def save(folder: ModelFolder, faq: Faq, encoder_digest: str) -> None:
    notes = {"answers": faq.answers, "threshold": faq.threshold, "pretrained": encoder_digest}
    files.save_variables(folder.weights_file(ANSWERS), named_weights(faq.model), notes)


def load(folder: ModelFolder) -> Faq:
    path = folder.weights_file(ANSWERS)
    notes, arrays = files.read_notes(path), files.read_arrays(path)
    with pretrained.opened(folder.pretrained(SENTENCES)) as published:
        sentences = sentence_encoder(published)
    with files.reading(path):
        if notes["pretrained"] != published.digest:
            raise ModelError(f"{path} was made with another encoder than {published.name} holds.")
        faq = Faq.empty(sentences, len(arrays["answers/answers"]), notes["answers"])
        files.assign(named_weights(faq.model), arrays, path)
        return faq._replace(threshold=notes["threshold"])
