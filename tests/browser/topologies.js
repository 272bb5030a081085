// Builds small definitions for the tests.

export const queue = (name, args = {}, vhost = "/") => ({ vhost, name, durable: true, arguments: args });
export const exchange = (name, type, vhost = "/") => ({ vhost, name, type, durable: true });
export const binding = (source, destination, key, vhost = "/") => ({ vhost, source, destination, destination_type: "queue", routing_key: key });
export const shovel = (name, value, vhost = "/") => ({ vhost, component: "shovel", name, value: { "src-uri": "amqp://", "dest-uri": "amqp://", ...value } });

/** One exchange, `hub`, that feeds the queues `worker1`, `worker2` and so on. */
export function fan(size, args = {}) {
  const names = Array.from({ length: size }, (_, at) => `worker${at + 1}`);
  return {
    exchanges: [exchange("hub", "direct")],
    queues: names.map((name) => queue(name, args)),
    bindings: names.map((name) => binding("hub", name, name)),
  };
}

/** A fan whose queues each name another exchange that does not exist, so each has a finding. */
export function faultyFan(size) {
  const definitions = fan(size);
  definitions.queues.forEach((own) => (own.arguments = { "x-dead-letter-exchange": `${own.name}.gone` }));
  return definitions;
}
