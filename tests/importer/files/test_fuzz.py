"""Seeded damage to each kind of file ends in a model, a `ValueError` or an `OSError`."""

import collections
import faulthandler
import random
import re

import cramjam
import pytest
import tensorflow as tf

from jgrads._src.importer.files.reading import read
from jgrads._src.importer.files.table import read_table
from tests.importer.files import builders
from tests.importer.files.builders import v1

TRIALS = 100
NUMBERS = [0, 1, 2, 3, 7, 20, 64, 101, 2**16, 2**31 - 1, -1, -(2**31)]


def damage_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(data) + 1)
        stop = start + rng.choice([0, 1, 1, 1, 1, 4, 40, len(data)])
        elsewhere = rng.randrange(len(data) + 1)
        choices = [rng.randbytes(1), rng.randbytes(1), b"", b"\xff" * 9, data[elsewhere:][:20]]
        data[start:stop] = rng.choice(choices)
    return bytes(data)


def damage_words(rng, data):
    words = re.split(rb"(\s+)", data)
    for _ in range(rng.choice([1, 2])):
        words[rng.randrange(len(words))] = rng.choice([*words, b"1e999", b"[", b"9" * 30, b"'\\"])
    return b"".join(words)


def fields_of(message):
    for field, value in message.ListFields():
        yield message, field
        if field.message_type:
            items = value if field.is_repeated else [value]
            for item in items.values() if hasattr(items, "values") and field.is_repeated else items:
                if hasattr(item, "ListFields"):
                    yield from fields_of(item)


def damage_fields(rng, message):
    """The result still parses, and each kind of field is as likely to change as any other."""
    kinds = collections.defaultdict(list)
    for owner, field in fields_of(message):
        kinds[field.full_name].append((owner, field))
    for _ in range(rng.choice([1, 3, 10]) if kinds else 0):
        places = rng.choice(list(kinds.values()))
        (owner, field), (other, _) = rng.choice(places), rng.choice(places)
        value, donor = getattr(owner, field.name), getattr(other, field.name)
        if rng.random() < 0.25:
            owner.ClearField(field.name)
        elif field.is_repeated and hasattr(value, "keys"):
            keys = sorted(value)
            if keys and field.message_type.fields[1].message_type and rng.random() < 0.7:
                value[rng.choice(keys)].CopyFrom(value[rng.choice(keys)])
            elif keys:
                del value[rng.choice(keys)]
        elif field.is_repeated:
            if value and rng.random() < 0.7:
                del value[rng.randrange(len(value))]
            if donor and rng.random() < 0.7:
                value.append(rng.choice(donor))
        elif field.message_type:
            value.ParseFromString(donor.SerializeToString())
        elif type(value) is int and field.type not in (field.TYPE_UINT32, field.TYPE_FIXED32):
            setattr(owner, field.name, rng.choice([donor, *NUMBERS]))
        else:
            setattr(owner, field.name, donor)
    return message.SerializeToString(deterministic=True)


def damage_block(rng, data):
    """Repairs the checksums."""
    body = builders.block(read_table(data).items())
    if rng.random() < 0.3:
        return builders.table(damage_bytes(rng, bytes(cramjam.snappy.compress_raw(body))), 1)
    return builders.table(damage_bytes(rng, body))


def damage_entries(rng, data):
    pairs = read_table(data)
    key = rng.choice(list(pairs)[1:])
    entry = builders.tensor_bundle_pb2.BundleEntryProto.FromString(pairs[key])
    return builders.table(builders.block((pairs | {key: damage_fields(rng, entry)}).items()))


def parsed(kind):
    return lambda rng, data: damage_fields(rng, kind.FromString(data))


INDEX = "tf2/variables/variables.index"
DAMAGE = [
    ("graph.pb", damage_bytes),
    ("graph.pb", parsed(v1.GraphDef)),
    ("graph.pbtxt", damage_bytes),
    ("graph.pbtxt", damage_words),
    ("tf2/saved_model.pb", damage_bytes),
    ("tf2/saved_model.pb", parsed(builders.saved_model_pb2.SavedModel)),
    ("tf2/variables/variables.data-00000-of-00001", damage_bytes),
    *((INDEX, damage) for damage in (damage_bytes, damage_block, damage_entries)),
    ("tf1/m.meta", damage_bytes),
    ("tf1/m.meta", parsed(v1.MetaGraphDef)),
    *(("tf1/m.index", damage) for damage in (damage_block, damage_entries)),
    ("tf1/checkpoint", damage_bytes),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    def build():
        partitioner = v1.fixed_size_partitioner(2)
        v1.get_variable("w", [4, 3], initializer=tf.ones_initializer(), partitioner=partitioner)
        v1.Variable(1, name="step", use_resource=False)

    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "graph.pb").write_bytes(builders.small_graph().SerializeToString(deterministic=True))
    (folder / "graph.pbtxt").write_text(str(builders.small_graph()))
    builders.save_network(folder / "tf2")
    for name in ("earlier", "m"):
        builders.save_checkpoint(folder / "tf1" / name, build)
    return folder


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.sample(0)) for s in (1, 2, 3))]
)
@pytest.mark.parametrize(("name", "damage"), DAMAGE)
def test_damage(folder, name, damage, seed):
    file, model, rng = folder / name, folder / name.partition("/")[0], random.Random(seed)
    original, refusals = file.read_bytes(), 0
    faulthandler.dump_traceback_later(600, exit=True, file=2)  # A hang ends the run.
    try:
        for _ in range(TRIALS):
            file.write_bytes(damage(rng, original))
            try:
                for variable in read(model).variables.values():
                    assert variable.read().shape == variable.spec.shape
            except (ValueError, OSError) as error:
                assert str(model) in str(error)
                refusals += 1
    finally:
        faulthandler.cancel_dump_traceback_later()
        file.write_bytes(original)
    assert refusals
