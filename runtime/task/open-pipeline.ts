import { randomUUID } from 'node:crypto'
import type { OffsetAt } from '../kafka/index.ts'
import { Pipeline } from '../pipeline/pipeline.ts'
import type { TaskScope } from './task-scope.ts'
import { connectorContext, type WatchedSink } from './watched-sink.ts'

/** The per-record work for one opened sink. */
export function openPipeline(
  { connector, pool }: TaskScope,
  sink: WatchedSink,
  hasHighWaterMarks = false,
  lateStarts: readonly OffsetAt[] = [],
): Pipeline {
  const { moduleUrl, builtIn, definition } = connector.sink
  const spec = {
    id: randomUUID(),
    stages: connector.stages,
    sink: { moduleUrl, builtIn, name: definition.name, config: connector.raw },
    lendsBytes: definition.borrowsBytes === true && definition.encoder !== undefined,
    transactions: connector.transactions,
    hasHighWaterMarks,
    lateStarts,
    context: connectorContext(connector),
  }
  return new Pipeline(spec, pool, (shape) => sink.plan(shape))
}
