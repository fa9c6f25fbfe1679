import { setTimeout as sleep } from 'node:timers/promises'
import { Dispatcher } from '../api/dispatcher.ts'
import { Listening } from '../api/listening.ts'
import { peerTls } from '../api/tls.ts'
import type { Backend } from '../runtime/cluster/backend.ts'
import { Cluster } from '../runtime/cluster/cluster.ts'
import type { WorkerContext } from '../runtime/cluster/context.ts'
import { throughOutages } from '../runtime/cluster/waiting.ts'
import { HealthWatch } from '../runtime/health/watch.ts'
import { secretsIn } from '../runtime/config/secret-keys.ts'
import { createKafkaClient, type KafkaClient } from '../runtime/kafka/index.ts'
import { Inspector } from '../runtime/operations/inspector.ts'
import { loadPlugins } from '../runtime/plugins/load.ts'
import { Previewer } from '../runtime/preview/previewer.ts'
import { TaskHost } from '../runtime/task/host.ts'
import { VERSION } from '../runtime/version.ts'
import { identityOf, isLoopback } from '../runtime/worker/listeners.ts'
import { Logging } from '../runtime/worker/logging.ts'
import type { WorkerSetup } from '../runtime/worker/setup.ts'
import { FatalError, toFault, type Logger } from '../sdk/index.ts'
import { builtinModuleUrls } from './builtins.ts'
import { tuneHeaps } from './heap-tuning.ts'
import { containStrayErrors } from './stray-errors.ts'

/** After this long the process ends, even if a plugin's thread will not. */
const CLOSING_MS = 3000

/** How `worker` and `run` differ. */
export interface Mode {
  readonly backend: (kafka: KafkaClient, log: Logger) => Backend
  /** Runs before the worker starts, and may refuse to. */
  readonly check?: (worker: WorkerContext) => Promise<void>
  readonly onStarted?: (cluster: Cluster) => Promise<void>
}

/** Resolves at the first SIGTERM or SIGINT. A second Ctrl-C is not caught, and ends the process at once. */
function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => process.on('SIGTERM', resolve).once('SIGINT', resolve))
}

function warnIfExposed({ main, admin }: Listening, { credentials }: WorkerSetup, log: Logger): void {
  if (credentials.length > 0 || [...main, ...admin].every(({ host }) => isLoopback(host))) return
  log.warn(
    'The REST API listens beyond loopback without authentication, so whoever can reach it can read and change every ' +
      'connector. Set rest.auth.admin.user.NAME=PASSWORD, or listeners=http://127.0.0.1:8083.',
  )
}

/** Runs a worker until it is told to stop, then drains it. Rejects if the worker cannot go on. */
export async function serve(setup: WorkerSetup, mode: Mode): Promise<void> {
  const { settings, properties, secrets } = setup
  const logging = new Logging(settings['log.level'], secrets)
  const log = logging.logger('penstock.worker')
  containStrayErrors(log)
  tuneHeaps()

  const plugins = await loadPlugins(builtinModuleUrls, settings['plugin.path'], logging.logger('penstock.plugins'))
  const stopping = stopSignal()
  const environment = { plugins, properties, secrets }
  for (const secret of secretsIn(properties, plugins)) secrets.add(secret)
  const kafka = createKafkaClient(properties, logging.logger('penstock.kafka'))
  const listening = await Listening.open(setup)
  const identity = identityOf(listening.main, {
    protocol: settings['rest.advertised.listener'],
    host: settings['rest.advertised.host.name'],
    port: settings['rest.advertised.port'],
  })
  const host = new TaskHost(environment, logging.logger('penstock.task'))
  const worker = { ...setup, identity, environment, logging, host }
  await mode.check?.(worker)
  log.info({ version: VERSION, url: identity.url }, 'Penstock is starting')
  warnIfExposed(listening, setup, log)

  const cluster = new Cluster(worker, mode.backend(kafka, log))
  cluster.start()
  const unreachableMs = 3 * settings['session.timeout.ms']
  const dispatcher = new Dispatcher(cluster, {
    ownUrl: identity.url,
    unreachableMs,
    peerTls: () => peerTls(properties),
  })
  let clusterId: string | undefined
  const kafkaClusterId = async (signal: AbortSignal): Promise<string> =>
    (clusterId ??= await throughOutages(() => kafka.clusterId(signal), signal))
  const inspector = new Inspector(worker)
  const health = new HealthWatch(worker, cluster, inspector)
  const previewer = new Previewer({ ...worker, pool: host.pool, log: logging.logger('penstock.preview') })
  // The API is a third of the code. It loads while Kafka answers the first requests.
  const { createApp } = await import('../api/app.ts')
  const app = await createApp(
    { worker, cluster, dispatcher, inspector, health, previewer, kafkaClusterId },
    listening.serves.bind(listening),
  )
  listening.serve(app.routing.bind(app))
  await mode.onStarted?.(cluster)

  const cause = await Promise.race([stopping, cluster.failure])
  log.info(typeof cause === 'string' ? `Stopping on ${cause}` : 'Stopping, as the worker cannot go on')
  await cluster.stop()
  dispatcher.close()
  inspector.close()
  kafka.close()
  await Promise.race([Promise.all([listening.close(), host.close()]), sleep(CLOSING_MS)])
  log.info('Stopped')
  if (typeof cause === 'string') return
  const fault = toFault(cause)
  const hint = fault.kind === 'fatal' && fault.hint !== undefined ? { hint: secrets.hide(fault.hint) } : {}
  throw new FatalError(secrets.hide(cause instanceof FatalError ? fault.message : fault.trace), hint)
}
