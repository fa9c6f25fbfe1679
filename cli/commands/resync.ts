import { fullName } from '../../connectors/postgres/ddl/description.ts'
import { byLikeName } from '../../connectors/postgres/verify/pairing.ts'
import { FatalError } from '../../sdk/index.ts'
import { chooseTables } from '../mirror/comparing.ts'
import { inDatabase } from '../mirror/databases.ts'
import { progress } from '../mirror/progress.ts'
import { isQuickToRefill, refill, untilLevel } from '../mirror/refill.ts'
import { SinkConnector, type MirrorOptions } from '../mirror/sink-connector.ts'

export interface ResyncOptions extends MirrorOptions {
  readonly lockWriters?: boolean
}

export async function resync(wanted: readonly string[], options: ResyncOptions): Promise<void> {
  const sink = await SinkConnector.find(options)
  const upstream = sink.upstream(options)
  await sink.requireRunning()
  await inDatabase(options.source, 'source', async (source) => {
    const { tables } = await chooseTables(source, wanted, byLikeName, upstream)
    for (const table of tables) {
      if (options.lockWriters || (await isQuickToRefill(source, table))) continue
      throw new FatalError(`${fullName(table)} is large, and its writers would wait while all of it is read.`, {
        hint: 'penstock verify --repair mends it without that. To refill it all the same, add --lock-writers.',
      })
    }
    for (const table of tables) {
      await refill(upstream, source, table)
      progress.print(`${fullName(table)}: sent`)
    }
    await untilLevel(upstream, source, sink)
    progress.print(`The copy has the new rows of ${tables.map(fullName).join(', ')}.`)
  })
}
