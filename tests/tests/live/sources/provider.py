"""Gives OpenTofu the schemas and defaults of the RabbitMQ provider, which no package has. It talks to no broker."""

import json

import msgpack
import tf.provider
from tf.gen import tfplugin_pb2 as pb
from tf.gen import tfplugin_pb2_grpc as rpc
from tf.runner import run_provider

TEXT, NUMBER, FLAG, MAP, LIST = "string", "number", "bool", ["map", "string"], ["list", "string"]
NAMED = {"name": TEXT, "vhost": TEXT}
FLAGS = {"durable": FLAG, "auto_delete": FLAG}
ARGUMENTS = {"arguments": MAP, "arguments_json": TEXT}
ENDS = {f"{end}_{key}": TEXT for end in ("source", "destination") for key in ("uri", "protocol", "queue", "exchange")}
RESOURCES = {
    "vhost": {"name": TEXT, "description": TEXT, "default_queue_type": TEXT, "max_queues": TEXT},
    "user": {"name": TEXT, "password": TEXT, "tags": LIST},
    "permissions": {"user": TEXT, "vhost": TEXT, "permissions": {"configure": TEXT, "write": TEXT, "read": TEXT}},
    "exchange": NAMED | {"settings": FLAGS | {"type": TEXT, "arguments": MAP}},
    "queue": NAMED | {"settings": FLAGS | ARGUMENTS},
    "binding": ARGUMENTS | dict.fromkeys(("source", "vhost", "destination", "destination_type", "routing_key"), TEXT),
    "policy": NAMED | {"policy": {"pattern": TEXT, "priority": NUMBER, "apply_to": TEXT, "definition": MAP}},
    "shovel": NAMED | {"info": ENDS | {"ack_mode": TEXT, "reconnect_delay": NUMBER, "prefetch_count": NUMBER}},
}
DEFAULTS = dict.fromkeys(FLAGS, False) | {"vhost": "/", "ack_mode": "on-confirm", "reconnect_delay": 1}
DEFAULTS |= {"source_protocol": "amqp091", "destination_protocol": "amqp091"}
UNKNOWN = msgpack.ExtType(0, b"\0")


def block(fields):
    own = pb.Schema.Block()
    for name, kind in fields.items():
        if isinstance(kind, dict):
            own.block_types.add(type_name=name, block=block(kind), nesting=pb.Schema.NestedBlock.LIST)
        else:
            flags = {"optional": True, "computed": name == "id", "sensitive": name == "password"}
            own.attributes.add(name=name, type=json.dumps(kind).encode(), **flags)
    return own


def with_defaults(values):
    for name, value in values.items():
        if value is None:
            values[name] = DEFAULTS.get(name)
        elif isinstance(value, list):
            values[name] = [with_defaults(item) if isinstance(item, dict) else item for item in value]
    return values


def packed(values):
    return pb.DynamicValue(msgpack=msgpack.packb(values))


class Provider(rpc.ProviderServicer):
    def __init__(self, _):
        for call in ("ValidateProviderConfig", "ValidateResourceConfig", "ConfigureProvider", "StopProvider"):
            setattr(self, call, lambda _request, _context, call=call: getattr(pb, call).Response())

    def GetProviderSchema(self, _request, _context):
        schemas = {f"rabbitmq_{kind}": pb.Schema(block=block(own | {"id": TEXT})) for kind, own in RESOURCES.items()}
        return pb.GetProviderSchema.Response(provider=pb.Schema(block=block({})), resource_schemas=schemas)

    def UpgradeResourceState(self, request, _context):
        return pb.UpgradeResourceState.Response(upgraded_state=pb.DynamicValue(json=request.raw_state.json))

    def ReadResource(self, request, _context):
        return pb.ReadResource.Response(new_state=request.current_state)

    def PlanResourceChange(self, request, _context):
        old = msgpack.unpackb(request.prior_state.msgpack)
        new = with_defaults(msgpack.unpackb(request.config.msgpack)) | {"id": old["id"] if old else UNKNOWN}
        is_immutable = request.type_name.endswith(("queue", "exchange", "binding"))
        changed = [name for name in new if old and is_immutable and old[name] != new[name]]
        paths = [pb.AttributePath(steps=[pb.AttributePath.Step(attribute_name=name)]) for name in changed]
        return pb.PlanResourceChange.Response(planned_state=packed(new), requires_replace=paths, legacy_type_system=True)

    def ApplyResourceChange(self, request, _context):
        new = msgpack.unpackb(request.planned_state.msgpack)
        if new:
            new["id"] = f"{new.get('name')}@{new.get('vhost')}"
        return pb.ApplyResourceChange.Response(new_state=packed(new), legacy_type_system=True)


tf.provider.ProviderServicer = Provider
run_provider(None)
