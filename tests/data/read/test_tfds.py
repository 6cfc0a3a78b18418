import socket
from pathlib import Path

import pytest

from jaxca.data.read import Documents, read_documents
from jaxca.errors import JaxcaError


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The folder of a dataset built here, with the network shut off."""
    tfds = pytest.importorskip("tensorflow_datasets")
    root = tmp_path_factory.mktemp("tfds")

    class Notes(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = tfds.features.FeaturesDict({"id": tfds.features.Text(), "text": tfds.features.Text()})
            return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

        def _split_generators(self, dl_manager):
            return {"train": self._generate_examples(["café", "b"]), "test": self._generate_examples(["c"])}

        def _generate_examples(self, texts):
            for n, text in enumerate(texts):
                yield n, {"id": f"00{n}", "text": text}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tfds.core.constants, "DATA_DIR", str(root))
        patch.delenv("TFDS_DATA_DIR", raising=False)
        patch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: pytest.fail("reached for the network"))
        patch.setattr(socket.socket, "connect", lambda *args: pytest.fail("reached for the network"))
        with tfds.core.visibility.set_availables_tmp([tfds.core.visibility.DatasetType.TFDS_PUBLIC]):
            patch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
            builder = Notes(data_dir=root, file_format="array_record")
            builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
            yield Path(builder.data_dir)


def test_a_dataset_is_read_by_name_or_folder(prepared):
    for source in (prepared, Path("tfds:notes"), Path("tfds:notes:train")):
        assert read_documents(source, id_column="id") == Documents(["café", "b"], ["000", "001"])


def test_a_split_can_be_named(prepared):
    assert read_documents(Path(f"tfds:{prepared}:test")).texts == ["c"]
    assert read_documents(Path("tfds:notes:train[1:]")).texts == ["b"]


@pytest.mark.parametrize(("name", "message"), [("absent", "Prepare it first"), ("notes:tset", "Did you mean 'test'")])
def test_an_absent_dataset_or_split_is_not_downloaded(prepared, name, message):
    with pytest.raises(JaxcaError, match=message):
        read_documents(Path(f"tfds:{name}"))


def test_the_advice_for_an_absent_dataset_prepares_it(prepared):
    tfds = pytest.importorskip("tensorflow_datasets")

    class Letters(tfds.builder_cls("notes")):
        pass

    with pytest.raises(JaxcaError) as refusal:
        read_documents(Path("tfds:letters"))
    exec(str(refusal.value).split('python -c "')[1].removesuffix('"'), {})
    assert read_documents(Path("tfds:letters")).texts == ["café", "b"]
