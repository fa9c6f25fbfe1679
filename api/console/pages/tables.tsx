import type { ComponentChildren, VNode } from 'preact'
import { counted, UNKNOWN } from '../../../runtime/health/wording.ts'
import type { Progress } from '../../overview.ts'
import { Ago, Badge, Card, Empty } from '../parts/basics.tsx'
import { asksForAlter, ReasonNotice } from '../parts/reasons.tsx'
import { figure, Table, type Column } from '../parts/table.tsx'

type Account = Progress['topics'][number]

interface TableRow {
  readonly name: string
  written?: Progress['tables'][number]
  verified?: Progress['verification'][number]
  isCatchingUp?: boolean
}

/** The sink, the verifier and the source each name a table, some with its schema or database and some without. */
function rowsOf({ tables, verification, catching_up: catchingUp }: Progress): TableRow[] {
  const rows: TableRow[] = tables.map((written) => ({ name: written.table, written }))
  const rowFor = (name: string): TableRow => {
    const alike = rows.filter((row) => `.${name}`.endsWith(`.${row.name}`))
    const known = alike.find((row) => row.name === name) ?? alike[0]
    if (known) return known
    const row = { name }
    rows.push(row)
    return row
  }
  for (const verified of verification) rowFor(verified.table).verified = verified
  for (const name of catchingUp) rowFor(name).isCatchingUp = true
  const isTroubled = ({ verified, isCatchingUp }: TableRow): number =>
    Number(Boolean(isCatchingUp ?? verified?.problem ?? verified?.differing_rows))
  return rows.sort((one, other) => isTroubled(other) - isTroubled(one) || one.name.localeCompare(other.name))
}

function Verified({ verified }: TableRow): VNode {
  if (!verified?.checked_at) return <span class="note">Never</span>
  const { checked_at: at, differing_rows: rows, problem } = verified
  const finding = rows > 0 ? `${counted(rows, 'row')} differ${rows === 1 ? 's' : ''}` : problem && 'Not equal'
  return (
    <>
      <div class="state">
        <Badge level={finding ? 'warning' : 'ok'}>{finding ?? 'Equal'}</Badge>
        <Ago at={at} />
      </div>
      {problem}
    </>
  )
}

const changedAt = ({ written }: TableRow): number | undefined => written && Date.parse(written.last_change_at)

const TABLE_COLUMNS: readonly Column<TableRow>[] = [
  {
    label: 'Table',
    kind: 'lead',
    compare: (one, other) => one.name.localeCompare(other.name),
    cell: ({ name, isCatchingUp }) => (
      <>
        {name} {isCatchingUp && <Badge level="warning">Catching up</Badge>}
      </>
    ),
  },
  { label: 'Last verified', cell: (row) => <Verified {...row} /> },
  figure('Rows applied', ({ written }) => written?.rows_applied ?? 0),
  figure('Last change', changedAt, (at) => (at ? <Ago at={at} /> : UNKNOWN)),
]

const COUNTS = {
  read: 'Read',
  applied: 'Applied',
  repeats: 'Repeats',
  filtered: 'Filtered',
  control_records: 'Control',
  dead_lettered: 'Dead letters',
  skipped: 'Skipped',
  held: 'Held',
} as const

const ACCOUNT_COLUMNS: readonly Column<Account>[] = [
  { label: 'Topic', kind: 'lead', cell: ({ topic }) => topic, compare: (a, b) => a.topic.localeCompare(b.topic) },
  ...Object.entries(COUNTS).map(([name, label]) =>
    figure(label, (account: Account) => account[name as keyof typeof COUNTS]),
  ),
]

export function Tables({
  progress,
  restart,
}: {
  readonly progress: Progress
  readonly restart: ComponentChildren
}): VNode {
  const decisions = progress.health.reasons.filter(asksForAlter)
  const rows = rowsOf(progress)
  const since = <span class="note">Counted since the tasks started</span>
  return (
    <>
      {decisions.length > 0 && (
        <Card title="A schema change waits for your decision" actions={restart}>
          <div class="padded stack">
            {decisions.map((reason) => (
              <ReasonNotice reason={reason} />
            ))}
          </div>
        </Card>
      )}
      <Card title="Tables" actions={since}>
        {rows.length === 0 ? (
          <Empty title="No table has been written to yet">
            A table shows here with its first change. If you expect one, look at the lag and the health under Activity.
          </Empty>
        ) : (
          <Table columns={TABLE_COLUMNS} items={rows} keyOf={({ name }) => name} />
        )}
        {rows.length > 0 && progress.verification.length === 0 && (
          <footer class="note">
            A Postgres copy of a Postgres source verifies its tables in turn once its config has{' '}
            <code>verify.source.url</code>.
          </footer>
        )}
      </Card>
      {progress.topics.length > 0 && (
        <Card title="What became of each record" actions={since}>
          <Table columns={ACCOUNT_COLUMNS} items={progress.topics} keyOf={({ topic }) => topic} />
          <footer class="note">
            Each record that was read is in exactly one of the other counts. A repeat had been applied before, a control
            record is a marker or a heartbeat, and a held one waits for its transaction or for the next write.
          </footer>
        </Card>
      )}
    </>
  )
}
