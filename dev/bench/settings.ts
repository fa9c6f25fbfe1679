import { resolve } from 'node:path'
import { Command, InvalidArgumentError, Option } from 'commander'

const contenderNames = ['penstock', 'peer', 'floor'] as const
export type Contender = (typeof contenderNames)[number]

export interface Settings {
  /** Workloads and other parts, by name. */
  chosen: readonly string[]
  contenders: readonly Contender[]
  rounds: number
  scale: number
  /** Laid over Penstock's connector config, and over its worker's properties. */
  connectorConfig: Readonly<Record<string, string>>
  workerProperties: Readonly<Record<string, string>>
  profileFolder: string | undefined
  /** Whether the results go into the docs. */
  publish: boolean
}

interface Flags extends Pick<Settings, 'contenders' | 'rounds' | 'scale'> {
  set?: Record<string, string>
  setWorker?: Record<string, string>
  profile?: true
  publish?: true
}

export function readSettings(args: string[], known: readonly string[]): Settings {
  const command = new Command('npm run bench --')
    .description("Races Penstock against Java Connect with Debezium's JDBC sink (the peer).")
    .argument('[parts...]', `any of ${known.join(', ')} (default: all)`)
    .addOption(
      new Option('--contenders <names>', 'who runs, separated by commas')
        .default(contenderNames, contenderNames.join())
        .argParser((names) => among(contenderNames, names.split(','))),
    )
    .option('--rounds <n>', 'runs of each contender', (text) => Math.ceil(positive(text)), 4)
    .option('--scale <factor>', 'size of the backlog, against the published one', positive, 1)
    .option('--set <key=value>', "add to Penstock's connector config", assignment)
    .option('--set-worker <key=value>', "add to Penstock's worker properties", assignment)
    .option('--profile', "write CPU profiles of Penstock's threads to .cache/bench/profiles")
    .option('--publish', 'update these parts in docs/performance.md (default: only with no other argument)')
    .parse(args, { from: 'user' })
  const { contenders, rounds, scale, set = {}, setWorker = {}, profile, publish } = command.opts<Flags>()
  return {
    chosen: command.args.length > 0 ? among(known, command.args) : known,
    contenders,
    rounds,
    scale,
    connectorConfig: set,
    workerProperties: setWorker,
    profileFolder: profile && resolve('.cache/bench/profiles'),
    publish: publish ?? args.length === 0,
  }
}

function among<Name extends string>(known: readonly Name[], names: readonly string[]): Name[] {
  return names.map((name) => {
    const match = known.find((candidate) => candidate === name)
    if (!match) throw new InvalidArgumentError(`${name} is not one of ${known.join(', ')}.`)
    return match
  })
}

function positive(text: string): number {
  if (!(Number(text) > 0 && Number.isFinite(Number(text)))) throw new InvalidArgumentError('Give a number above 0.')
  return Number(text)
}

function assignment(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = text.indexOf('=')
  if (equals < 1) throw new InvalidArgumentError('Write it as key=value.')
  return { ...earlier, [text.slice(0, equals)]: text.slice(equals + 1) }
}
