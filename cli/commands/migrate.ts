import { FatalError, messageOf } from '../../sdk/index.ts'
import { assess, describeAssessment, type Assessment } from '../migrate/assess.ts'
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
    if (chosen?.obstacles.length === 0) return chosen
    throw new FatalError(`${chosen ? `${name} cannot move` : `There is no connector ${name}`}, so nothing was changed.`)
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
  const taken = await to.call<string[]>('GET', '/connectors')
  const assessments: Assessment[] = []
  for (const connector of await from.connectors()) assessments.push(await assess(connector, to, taken))
  console.log(assessments.map(describeAssessment).join('\n') || `${from.url} has no connectors.`)

  const chosen = options.all
    ? assessments.filter(({ obstacles }) => obstacles.length === 0)
    : choose(assessments, names)
  if (chosen.length === 0) console.log('\nNothing was changed. To move sinks, name them or give --all.')
  for (const { connector } of chosen) {
    await move(connector, from, to).catch((error: unknown) => {
      throw new FatalError(`${connector.info.name}: ${messageOf(error)}`)
    })
    console.log(`${connector.info.name}: moved to ${to.url}`)
  }
}
