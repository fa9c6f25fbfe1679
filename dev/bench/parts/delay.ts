// How soon a transfer can be read when the worker has nothing else to do.
import { step } from '../../services/progress.ts'
import { withWorkers, type WorkerName } from '../contenders.ts'
import type { Lab } from '../lab.ts'
import { percentileCells, percentileHeadings, warmSamples } from '../percentiles.ts'
import { withQuietConnector } from '../quiet-connector.ts'
import type { Settings } from '../settings.ts'
import { table } from '../tables.ts'

export async function measureIdleDelay(lab: Lab, settings: Settings): Promise<string> {
  const delays: Partial<Record<WorkerName, number[]>> = {}
  await withWorkers(lab, { name: 'delay' }, settings, async (workers) => {
    for (let round = 1; round <= settings.rounds; round++) {
      for (const worker of workers) {
        const measured = await step(`delay, round ${round} of ${settings.rounds}, ${worker.name}`, () =>
          withQuietConnector(lab, worker, settings, (quiet) => warmSamples(quiet.timeTransfer, settings)),
        )
        delays[worker.name] = [...(delays[worker.name] ?? []), ...measured]
      }
    }
  })
  return table(
    'Delay on an idle pipeline, from handing a transfer to Kafka to reading all of it in Postgres:',
    ['Worker', ...percentileHeadings],
    Object.entries(delays).map(([worker, ms]) => [worker === 'peer' ? 'Peer' : 'Penstock', ...percentileCells(ms)]),
  )
}
