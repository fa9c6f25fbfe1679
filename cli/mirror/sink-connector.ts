import { pathOf } from '../../api/overview.ts'
import { ownTable } from '../../connectors/postgres/database/own-tables.ts'
import { MIRROR_NAME_FORMAT, naming } from '../../connectors/postgres/ddl/naming.ts'
import { parseTableName } from '../../connectors/postgres/names.ts'
import type { Mirror, Upstream } from '../../connectors/postgres/verify/marks.ts'
import { byLikeName, byName, type Pairing } from '../../connectors/postgres/verify/pairing.ts'
import type { Session } from '../../connectors/postgres/verify/session.ts'
import { FatalError, fillTemplate, type RawConfig } from '../../sdk/index.ts'
import { ConnectClient, Unanswered, type Remote } from '../connect-client.ts'
import { database, NEVER, wholeNumber } from './databases.ts'
import { progress } from './progress.ts'

const STATUS_EVERY_MS = 1000

export interface MirrorOptions extends Remote {
  readonly source: string
  readonly connector: string
  readonly timeout: string
}

/** A wait outlasts a worker that is restarted, or too busy to answer. */
export function unlessUnanswered(error: unknown): Unanswered {
  if (error instanceof Unanswered) return error
  throw error
}

/** A Postgres sink, as its worker tells of it. */
export class SinkConnector {
  readonly name: string
  readonly config: RawConfig
  readonly client: ConnectClient
  #askedAt = 0

  private constructor(name: string, config: RawConfig, client: ConnectClient) {
    this.name = name
    this.config = config
    this.client = client
  }

  static async find({ url, connector }: Remote & { readonly connector: string }): Promise<SinkConnector> {
    const client = new ConnectClient(url, '--url')
    return new SinkConnector(connector, await client.call('GET', `${pathOf(connector)}/config`), client)
  }

  setting(key: string): string | undefined {
    return this.config[key]?.trim() || undefined
  }

  ownTable(kind: Parameters<typeof ownTable>[0]): string {
    return ownTable(kind, parseTableName(this.setting('checkpoint.table') ?? 'penstock_checkpoints'))
  }

  /** Throws unless it can be expected to apply what the source sends. */
  async requireRunning(): Promise<void> {
    const { connector, tasks } = await this.client.status(this.name)
    const idle = [connector, ...tasks].find(({ state }) => ['FAILED', 'PAUSED', 'STOPPED'].includes(state))
    if (!idle) return
    const cause = tasks.find(({ state }) => state === 'FAILED')?.trace?.replace(/\n\s+at .*/g, '')
    throw new FatalError(`The connector ${this.name} is ${idle.state}.`, { hint: cause ?? 'Resume it first.' })
  }

  upstream({ source, timeout }: MirrorOptions): Upstream {
    const [prefix, seconds] = [this.setting('mirror.prefix'), wholeNumber(timeout, '--timeout')]
    if (prefix === undefined) {
      throw new FatalError(
        `The connector ${this.name} has no mirror.prefix, so the source cannot send it marks or rows.`,
        {
          hint: 'Make the pipeline with penstock setup.',
        },
      )
    }
    const onWait = async (reason: string, since: number): Promise<void> => {
      if (Date.now() - since > 1000) progress.show(`Waiting for ${reason}`)
      if (Date.now() - this.#askedAt < STATUS_EVERY_MS) return
      this.#askedAt = Date.now()
      const outage = await this.requireRunning().catch(unlessUnanswered)
      if (Date.now() - since < seconds * 1000) return
      throw new FatalError(`Gave up after ${seconds} seconds of waiting for ${reason}.`, {
        hint:
          outage?.message ??
          'Check with penstock doctor that Debezium runs and that the databases are the right ones, or raise --timeout.',
      })
    }
    return { source: database(source, 'source'), prefix, signal: NEVER, onWait }
  }

  mirror(options: MirrorOptions & { readonly copy: string }): Mirror {
    const tables = { checkpoints: this.ownTable('checkpoints'), notes: this.ownTable('notes') }
    return { ...this.upstream(options), ...tables, copy: database(options.copy, 'copy'), connector: this.name }
  }

  /** Where it writes each table of the source. */
  async pairing(db: string, copy: Session): Promise<Pairing> {
    const [format, prefix] = [this.setting('table.name.format'), this.setting('mirror.prefix')]
    const source = {
      db,
      connector: 'postgresql',
      name: prefix ?? this.setting('transaction.topic')?.replace(/\.[^.]*$/, '') ?? '',
    }
    if (prefix !== undefined) return byName(naming(format ?? MIRROR_NAME_FORMAT, source))
    if (format !== undefined) {
      return byName(({ schema, name }) => {
        const values: Record<string, string> = {
          ...source,
          schema,
          table: name,
          topic: `${source.name}.${schema}.${name}`,
        }
        return { schema: null, name: fillTemplate(format, (variable) => values[variable.replace('source.', '')] ?? '') }
      })
    }
    const [sources] = await copy.qualified(this.ownTable('sources'))
    const query = { sql: `SELECT source, target FROM ${String(sources)} WHERE connector = $1`, values: [this.name] }
    const targets = new Map(
      (sources === undefined ? [] : await copy.run(query)).map(([label, target]) => [label, target]),
    )
    return (table, copies) => {
      const target = targets.get(`table ${db}.${table.schema}.${table.name}`)
      return (target ? byName(() => parseTableName(target)) : byLikeName)(table, copies)
    }
  }
}
