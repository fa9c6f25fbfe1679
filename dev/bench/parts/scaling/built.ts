// The parts of a task, from the build in dist/, with the types of their sources.
import type * as builtins from '../../../../cli/builtins.ts'
import type * as connector from '../../../../runtime/config/connector.ts'
import type * as environment from '../../../../runtime/config/environment.ts'
import type * as kafka from '../../../../runtime/kafka/index.ts'
import type * as metrics from '../../../../runtime/metrics/worker-metrics.ts'
import type * as registry from '../../../../runtime/plugins/registry.ts'
import type * as budget from '../../../../runtime/task/consume/buffer-budget.ts'
import type * as host from '../../../../runtime/task/host.ts'
import type * as session from '../../../../runtime/task/session.ts'
import type * as spill from '../../../../runtime/task/consume/spill-space.ts'
import type * as monitor from '../../../../runtime/task/task-monitor.ts'

const load = (path: string): Promise<unknown> => import(new URL(`../../../../dist/${path}.js`, import.meta.url).href)

export const { builtinModuleUrls } = (await load('cli/builtins')) as typeof builtins
export const { parseConnector } = (await load('runtime/config/connector')) as typeof connector
export const { readResources } = (await load('runtime/config/environment')) as typeof environment
export const { createKafkaClient } = (await load('runtime/kafka/index')) as typeof kafka
export const { WorkerMetrics } = (await load('runtime/metrics/worker-metrics')) as typeof metrics
export const { PluginRegistry } = (await load('runtime/plugins/registry')) as typeof registry
export const { BufferBudget } = (await load('runtime/task/consume/buffer-budget')) as typeof budget
export const { TaskHost } = (await load('runtime/task/host')) as typeof host
export const { Session } = (await load('runtime/task/session')) as typeof session
export const { SpillSpace } = (await load('runtime/task/consume/spill-space')) as typeof spill
export const { TaskMonitor } = (await load('runtime/task/task-monitor')) as typeof monitor
