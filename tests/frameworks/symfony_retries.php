<?php
// A Symfony Messenger worker whose one message fails until it goes to the failure transport. The broker is in AMQP_URL.
// It is wired as FrameworkBundle wires the transports `async` and `failed`, with that bundle's default retry strategy.

use Psr\Container\ContainerInterface;
use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\Messenger\Bridge\Amqp\Transport\AmqpTransport;
use Symfony\Component\Messenger\Bridge\Amqp\Transport\Connection;
use Symfony\Component\Messenger\Envelope;
use Symfony\Component\Messenger\Event\WorkerRunningEvent;
use Symfony\Component\Messenger\EventListener\SendFailedMessageForRetryListener;
use Symfony\Component\Messenger\EventListener\SendFailedMessageToFailureTransportListener;
use Symfony\Component\Messenger\Handler\HandlersLocator;
use Symfony\Component\Messenger\MessageBus;
use Symfony\Component\Messenger\Middleware\HandleMessageMiddleware;
use Symfony\Component\Messenger\Retry\MultiplierRetryStrategy;
use Symfony\Component\Messenger\Worker;

require 'Psr/Container/autoload.php';
require 'Symfony/Component/EventDispatcher/autoload.php';
require 'Symfony/Component/Messenger/autoload.php';

final class Charge
{
}

/** A service locator with one service, that of the transport `async`. */
final class ForAsync implements ContainerInterface
{
    public function __construct(private object $service)
    {
    }

    public function get(string $id): object
    {
        return $this->service;
    }

    public function has(string $id): bool
    {
        return $id === 'async';
    }
}

function charge(Charge $message): void
{
    echo "attempt\n";
    throw new RuntimeException('The card was declined.');
}

$async = new AmqpTransport(Connection::fromDsn(getenv('AMQP_URL') . '/messages'));
$failed = new AmqpTransport(Connection::fromDsn(getenv('AMQP_URL') . '/failed'));
$failed->setup();

$strategy = new MultiplierRetryStrategy(maxRetries: 3, delayMilliseconds: 1000, multiplier: 2);
$events = new EventDispatcher();
$events->addSubscriber(new SendFailedMessageForRetryListener(new ForAsync($async), new ForAsync($strategy)));
$events->addSubscriber(new SendFailedMessageToFailureTransportListener(new ForAsync($failed)));
$events->addListener(WorkerRunningEvent::class, function () use ($failed): void {
    if ($failed->getMessageCount() > 0) {
        echo "gave up\n";
    }
});

$async->send(new Envelope(new Charge()));
$bus = new MessageBus([new HandleMessageMiddleware(new HandlersLocator([Charge::class => ['charge']]))]);
(new Worker(['async' => $async], $bus, $events))->run(['sleep' => 100_000]);
