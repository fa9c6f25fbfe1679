import { RemoteError, type ConnectClient, type RemoteConnector } from '../connect-client.ts'
import { printable } from '../terminal.ts'

export interface Assessment {
  readonly connector: RemoteConnector
  /** Why it cannot move. */
  readonly obstacles: readonly string[]
  /** What to check before it does. */
  readonly notes: readonly string[]
}

interface Validation {
  readonly configs: readonly { readonly value: { readonly name: string; readonly errors: readonly string[] } }[]
}

const OVERRIDE = /^(consumer|producer|admin)\.override\./

function notesOn({ info: { config } }: RemoteConnector, known: ReadonlySet<string>): string[] {
  const inherited = ['key.converter', 'value.converter'].filter((key) => !(key in config))
  const unlisted = Object.keys(config).filter((key) => !known.has(key) && !OVERRIDE.test(key))
  return [
    ...(inherited.length > 0 ? [`It takes ${inherited.join(' and ')} from its worker; both clusters must agree.`] : []),
    ...(unlisted.length > 0 ? [`Keys that the sink does not list: ${unlisted.sort().join(', ')}`] : []),
  ]
}

/** Asks the new cluster what it makes of a connector. Nothing is changed. */
export async function assess(
  connector: RemoteConnector,
  to: ConnectClient,
  taken: readonly string[],
): Promise<Assessment> {
  const { name, type, config } = connector.info
  const stays = (reason: string): Assessment => ({ connector, obstacles: [reason], notes: [] })
  if (type === 'source') return stays('It is a source connector, and Penstock runs only sinks.')
  if (taken.includes(name)) return stays(`${to.url} already has a connector of this name.`)
  try {
    const path = `/connector-plugins/${encodeURIComponent(config['connector.class'] ?? '')}/config/validate`
    const values = (await to.call<Validation>('PUT', path, config)).configs.map(({ value }) => value)
    const obstacles = [...new Set(values.flatMap(({ errors }) => errors))]
    return { connector, obstacles, notes: notesOn(connector, new Set(values.map((value) => value.name))) }
  } catch (error) {
    if (error instanceof RemoteError && error.status === 400) return stays(error.reason)
    throw error
  }
}

export const canMove = ({ obstacles }: Assessment): boolean => obstacles.length === 0

export function describeAssessment(assessment: Assessment): string {
  const { connector, obstacles, notes } = assessment
  const heading = `${connector.info.name}: ${canMove(assessment) ? 'can move' : 'stays'}`
  return [heading, ...[...obstacles, ...notes].map((line) => `  - ${line}`)].map(printable).join('\n')
}
