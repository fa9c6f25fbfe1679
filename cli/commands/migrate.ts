import { FatalError, messageOf } from '../../sdk/index.ts'
import { assess, canMove, describeAssessment, type Assessment } from '../migrate/assess.ts'
import { ConnectClient } from '../connect-client.ts'
import { printK2hbConnector } from '../migrate/k2hb.ts'
import { move } from '../migrate/move.ts'

export interface MigrateOptions {
  readonly from?: string
  readonly to?: string
  /** A file of kafka-to-hbase's variables, or `true` for those of this process. */
  readonly k2hb?: string | true
  readonly all?: boolean
}

function choose(assessments: readonly Assessment[], names: readonly string[]): Assessment[] {
  return [...new Set(names)].map((name) => {
    const chosen = assessments.find(({ connector }) => connector.info.name === name)
    if (chosen && canMove(chosen)) return chosen
    throw new FatalError(`${chosen ? `${name} cannot move` : `There is no connector ${name}`}, so nothing was changed.`)
  })
}

/** A Java cluster would take the sink, but has no route to tell whether its tasks read. */
async function requirePenstock(to: ConnectClient): Promise<void> {
  const { version } = await to.call<{ version?: string }>('GET', '/')
  if (version?.includes('penstock')) return
  throw new FatalError(`${to.url} is not a Penstock worker, so nothing was changed.`, {
    hint: '--from is the cluster that runs the sinks now, and --to is Penstock.',
  })
}

export async function migrate(names: readonly string[], options: MigrateOptions): Promise<void> {
  if (options.k2hb !== undefined) {
    if (names.length > 0 || Object.keys(options).length > 1) throw new FatalError('Give --k2hb and nothing else.')
    return printK2hbConnector(options.k2hb)
  }
  if (options.from === undefined || options.to === undefined) throw new FatalError('Give both --from and --to.')
  if (options.all && names.length > 0) throw new FatalError('Give either --all or names, not both.')
  const from = new ConnectClient(options.from, '--from')
  const to = new ConnectClient(options.to, '--to')
  if ((await from.kafkaClusterId()) !== (await to.kafkaClusterId())) {
    throw new FatalError(`${from.url} and ${to.url} use different Kafka clusters, so offsets would not carry over.`)
  }
  await requirePenstock(to)
  const taken = await to.call<string[]>('GET', '/connectors')
  const assessments: Assessment[] = []
  for (const connector of await from.connectors()) assessments.push(await assess(connector, to, taken))
  console.log(assessments.map(describeAssessment).join('\n') || `${from.url} has no connectors.`)

  const chosen = options.all ? assessments.filter(canMove) : choose(assessments, names)
  if (chosen.length === 0) {
    const canAnyMove = assessments.some(canMove)
    console.log(
      `\nNothing was changed. ${canAnyMove ? 'To move sinks, name them or give --all.' : 'No sink can move.'}`,
    )
  }
  for (const { connector } of chosen) {
    await move(connector, from, to).catch((error: unknown) => {
      throw new FatalError(`${connector.info.name}: ${messageOf(error)}`)
    })
    console.log(`${connector.info.name}: moved to ${to.url}`)
  }
}
