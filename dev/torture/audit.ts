// Holds the counts of G8 against the topics, once the faults have left all their resends there.
import { isDeepStrictEqual } from 'node:util'
import type { TopicAccount } from '../../runtime/task/accounts.ts'
import { withConnection } from '../services/database.ts'
import { until } from '../services/wait.ts'
import { sinkConfig } from './configs.ts'
import type { Rig } from './rig.ts'
import { digestQuery } from './schema.ts'
import { readTopics } from './topics.ts'

interface Change {
  readonly op?: string
  readonly after: unknown
  readonly source: { readonly txId: number; readonly lsn: number }
}

const PATIENCE = { timeoutMs: 600_000, intervalMs: 500 }
const NONE = { read: 0, applied: 0, repeats: 0, filtered: 0, control_records: 0, dead_lettered: 0, skipped: 0, held: 0 }

const byTopic = (a: TopicAccount, b: TopicAccount): number => (a.topic < b.topic ? -1 : 1)

/** What must become of each topic's records, by a reading of its own. This source has no two equal changes at one LSN. */
async function truthOf(bootstrap: string): Promise<TopicAccount[]> {
  const accounts = new Map<string, typeof NONE>()
  const seen = new Set<string>()
  await readTopics(bootstrap, ({ topic, message }) => {
    const account = accounts.get(topic) ?? { ...NONE }
    const change = message.value && (JSON.parse(message.value.toString()) as { payload: Change }).payload
    const identity =
      change?.op && JSON.stringify([topic, change.op, change.source.txId, change.source.lsn, change.after])
    account[identity ? (seen.has(identity) ? 'repeats' : 'applied') : 'control_records']++
    if (identity) seen.add(identity)
    account.read++
    accounts.set(topic, account)
  })
  return [...accounts].map(([topic, account]) => ({ topic, ...account })).sort(byTopic)
}

const digestOf = (url: string): Promise<unknown> =>
  withConnection(url, async (client) => (await client.query<{ digest: string }>(digestQuery)).rows[0]?.digest)

/** Has a new connector read the whole run. The source must be at rest. Gives what it found, or throws. */
export async function audit({ brokers, elder, postgres, sourceUrl }: Rig): Promise<string> {
  const api = elder.process
  const accountsOf = async (connector: string): Promise<TopicAccount[]> => {
    const { topics } = await api.call<{ topics: TopicAccount[] }>('GET', `/connectors/${connector}/progress`)
    return topics.toSorted(byTopic)
  }
  // A busy machine must not cost it its partitions, or it would read and count some records twice.
  await api.create('audit', { ...sinkConfig(postgres.auditUrl), 'consumer.override.session.timeout.ms': 120_000 })
  const truth = await truthOf(brokers.address.bootstrap)
  let found: TopicAccount[] = []
  await until(async () => isDeepStrictEqual((found = await accountsOf('audit')), truth), {
    what: () => `the counts ${JSON.stringify(found)} to become ${JSON.stringify(truth)}`,
    ...PATIENCE,
  })
  const [copied, original] = await Promise.all([postgres.auditUrl, sourceUrl].map(digestOf))
  if (copied !== original) throw new Error('A new copy of the whole run differs from the source')
  // The connector that lived through the faults counts from its task's last start, and has lost nothing either.
  const odd = (await accountsOf('postgres-whole')).find(
    (it) => it.read !== it.applied + it.repeats + it.control_records,
  )
  if (odd) throw new Error(`Records are unaccounted for: ${JSON.stringify(odd)}`)
  const total = (count: keyof typeof NONE): number => truth.reduce((sum, account) => sum + account[count], 0)
  return `A new connector accounted for all ${total('read')} records: ${total('applied')} applied, ${total('repeats')} repeats.`
}
