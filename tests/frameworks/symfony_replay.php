<?php
// A Symfony Messenger worker whose one message fails for good, is replayed, fails for good again, and is replayed to
// succeed. The broker is in AMQP_URL. The arguments are a case from `CASES`, and then the command that replays `failed`.
// If RECORDING names a file, the first failed message is written there, with the body that Symfony gives a fresh one.

use Psr\Container\ContainerInterface;
use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\Messenger\Bridge\Amqp\Transport\AmqpTransport;
use Symfony\Component\Messenger\Bridge\Amqp\Transport\Connection;
use Symfony\Component\Messenger\Envelope;
use Symfony\Component\Messenger\Event\WorkerRunningEvent;
use Symfony\Component\Messenger\EventListener\AddErrorDetailsStampListener;
use Symfony\Component\Messenger\EventListener\SendFailedMessageForRetryListener;
use Symfony\Component\Messenger\EventListener\SendFailedMessageToFailureTransportListener;
use Symfony\Component\Messenger\Handler\HandlersLocator;
use Symfony\Component\Messenger\MessageBus;
use Symfony\Component\Messenger\Middleware\HandleMessageMiddleware;
use Symfony\Component\Messenger\Retry\MultiplierRetryStrategy;
use Symfony\Component\Messenger\Stamp\SentToFailureTransportStamp;
use Symfony\Component\Messenger\Transport\Serialization\PhpSerializer;
use Symfony\Component\Messenger\Transport\Serialization\Serializer;
use Symfony\Component\Messenger\Worker;
use Symfony\Component\Serializer\Encoder\JsonEncoder;
use Symfony\Component\Serializer\Normalizer\ArrayDenormalizer;
use Symfony\Component\Serializer\Normalizer\DateTimeNormalizer;
use Symfony\Component\Serializer\Normalizer\PropertyNormalizer;
use Symfony\Component\Serializer\Serializer as Normalizing;

require 'Psr/Container/autoload.php';
require 'Symfony/Component/EventDispatcher/autoload.php';
require 'Symfony/Component/Messenger/autoload.php';
require 'Symfony/Component/Serializer/autoload.php';

const CASES = ['php', 'binary', 'json'];
const RETRIES = 2;
const PATIENCE_SECONDS = 20;

final class Charge
{
    public $note;
    public $payer;
    public $payee;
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

function check(bool $holds, string $what): void
{
    if (!$holds) {
        fwrite(STDERR, "Expected $what.\n");
        exit(1);
    }
}

function record(Connection $failed, string $file): void
{
    $message = $failed->get('failed');
    $serializer = new PhpSerializer();
    $fresh = $serializer->decode(['body' => $message->getBody()])->withoutAll(SentToFailureTransportStamp::class);
    $recording = ['key' => $message->getRoutingKey(), 'body' => $message->getBody(), 'fresh' => $serializer->encode($fresh)['body']];
    file_put_contents($file, json_encode($recording, JSON_PRETTY_PRINT | JSON_UNESCAPED_UNICODE) . "\n");
    $failed->nack($message, 'failed', AMQP_REQUEUE);
}

$case = $argv[1];
check(in_array($case, CASES, true), 'a known case');
$replay = implode(' ', array_map('escapeshellarg', array_slice($argv, 2)));

$sent = new Charge();
$sent->note = $case === 'binary' ? "\xff\x00" : "Zoë's \"card\" \\0";
if ($case !== 'json') {
    // PHP writes the second of these as a reference, by a number that changes when a stamp is taken out.
    $sent->payer = $sent->payee = new DateTimeZone('UTC');
}

$normalizers = [new DateTimeNormalizer(), new ArrayDenormalizer(), new PropertyNormalizer()];
$serializer = $case === 'json' ? new Serializer(new Normalizing($normalizers, [new JsonEncoder()])) : new PhpSerializer();
$async = new AmqpTransport(Connection::fromDsn(getenv('AMQP_URL') . '/messages'), $serializer);
$failures = Connection::fromDsn(getenv('AMQP_URL') . '/failed');
$failed = new AmqpTransport($failures, $serializer);
$failed->setup();
$async->send(new Envelope($sent));

foreach ([true, true, false] as $round => $isDeclined) {
    $attempts = 0;
    $handler = function (Charge $charge) use (&$attempts, $isDeclined, $sent): void {
        $attempts++;
        check($charge == $sent && $charge->payer === $charge->payee, 'the message as it was sent');
        if ($isDeclined) {
            throw new RuntimeException('Card 4711 was declined.');
        }
    };
    $deadline = time() + PATIENCE_SECONDS;
    $strategy = new MultiplierRetryStrategy(maxRetries: RETRIES, delayMilliseconds: 50);
    $events = new EventDispatcher();
    $events->addSubscriber(new AddErrorDetailsStampListener());
    $events->addSubscriber(new SendFailedMessageForRetryListener(new ForAsync($async), new ForAsync($strategy)));
    $events->addSubscriber(new SendFailedMessageToFailureTransportListener(new ForAsync($failed)));
    $events->addListener(WorkerRunningEvent::class, function ($event) use (&$attempts, $isDeclined, $failed, $deadline): void {
        check(time() < $deadline, 'the message to be handled or to reach the failure transport');
        if ($isDeclined ? $failed->getMessageCount() > 0 : $attempts > 0) {
            $event->getWorker()->stop();
        }
    });
    $bus = new MessageBus([new HandleMessageMiddleware(new HandlersLocator([Charge::class => [$handler]]))]);
    (new Worker(['async' => $async], $bus, $events))->run(['sleep' => 20_000]);

    check($attempts === ($isDeclined ? 1 + RETRIES : 1), "every retry afresh, and not $attempts attempts");
    if ($round === 0 && getenv('RECORDING')) {
        record($failures, getenv('RECORDING'));
    }
    if ($isDeclined) {
        passthru($replay, $status);
        check($status === 0, 'the replay to succeed');
    }
}
echo "handled after two replays\n";
