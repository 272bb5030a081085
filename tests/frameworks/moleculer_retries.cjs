// Two Moleculer services on one channel, of which one fails until the message is dead-lettered.
// The broker is in AMQP_URL.
const console = require("node:console");
const process = require("node:process");
const { ServiceBroker } = require("moleculer");
const { Middleware } = require("@moleculer/channels");

const options = { amqp: { url: process.env.AMQP_URL }, maxRetries: 3, deadLettering: { enabled: true } };
const broker = new ServiceBroker({ logLevel: "error", middlewares: [Middleware({ adapter: { type: "AMQP", options } })] });

broker.createService({ name: "mail", channels: { async "order.created"() {} } });
broker.createService({
  name: "payments",
  channels: {
    async "order.created"() {
      console.log("attempt");
      throw new Error("The card was declined.");
    },
  },
});

async function main() {
  await broker.start();
  await broker.sendToChannel("order.created", { id: 1 });
  const { channel, opts } = broker.channelAdapter;
  while ((await channel.checkQueue(opts.deadLettering.queueName)).messageCount === 0) {
    await broker.Promise.delay(200);
  }
  console.log("gave up");
}

main();
