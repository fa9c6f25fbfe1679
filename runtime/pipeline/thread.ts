// The entry point of a pool thread.
import { AsyncLocalStorage } from 'node:async_hooks'
import { parentPort } from 'node:worker_threads'
import { Piscina } from 'piscina'
import { toFault } from '../../sdk/index.ts'
import { usersPlugins, type Job, type JobOutcome, type JobReply, type ChunkResult, type StrayFault } from './job.ts'
import { ChunkProcessor } from './chunk-processor.ts'
import { Stages } from './stages.ts'

const FORGET_AFTER_MS = 120_000

/** Keeps what was made for a key until nothing has asked for it for a while. A failure is not kept. */
class Recent<Made> {
  readonly #entries = new Map<string, { made: Made; timer: NodeJS.Timeout }>()

  async get(key: string, make: () => Promise<Made>): Promise<Made> {
    const entry = this.#entries.get(key) ?? {
      made: await make(),
      timer: setTimeout(() => this.#entries.delete(key), FORGET_AFTER_MS).unref(),
    }
    this.#entries.set(key, entry)
    entry.timer.refresh()
    return entry.made
  }
}

const processors = new Recent<ChunkProcessor>()
/** Converters keep schemas and compiled readers, so they outlive a reopened sink. Connectors share the built-in ones. */
const stagesBySpec = new Recent<Stages>()
const pipelineInHand = new AsyncLocalStorage<string>()

function reportStray(error: unknown): void {
  const pipelineId = pipelineInHand.getStore()
  if (pipelineId === undefined) throw error
  parentPort?.postMessage({ pipelineId, fault: toFault(error) } satisfies StrayFault)
}

process.on('unhandledRejection', reportStray).on('uncaughtException', reportStray)

async function work({ spec, plans, chunks, rooms }: Job): Promise<JobOutcome> {
  try {
    const processor = await processors.get(spec.id, async () => {
      const key = JSON.stringify([usersPlugins(spec).length > 0 && spec.context.connector, spec.stages])
      return ChunkProcessor.create(spec, await stagesBySpec.get(key, () => Stages.create(spec.stages)))
    })
    processor.plans.learn(plans)
    const missing = (processor.plans.missing = new Set<string>())
    const results: ChunkResult[] = []
    for (const [index, chunk] of chunks.entries())
      results.push(await processor.process(chunk, plans.size === 0, rooms[index]))
    return missing.size > 0 ? { is: 'unplanned', shapes: [...missing] } : { is: 'done', results }
  } catch (error) {
    return { is: 'failed', fault: toFault(error) }
  }
}

export default async function runJob(job: Job): Promise<unknown> {
  // Tracking the owner of every promise has a price, which only plugins that are not ours have to pay.
  const outcome = await (usersPlugins(job.spec).length > 0 ? pipelineInHand.run(job.spec.id, work, job) : work(job))
  const reply: JobReply = { outcome, buffers: job.chunks.map((chunk) => chunk.buffer) }
  const packedBytes = outcome.is === 'done' ? outcome.results.map(({ arrivals }) => arrivals.bytes.buffer) : []
  const movable = { [Piscina.transferableSymbol]: [...reply.buffers, ...packedBytes], [Piscina.valueSymbol]: reply }
  return Piscina.move(movable as never)
}
