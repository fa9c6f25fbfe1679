import type { ComponentChildren, VNode } from 'preact'
import { counted, UNKNOWN } from '../../../runtime/health/wording.ts'
import type { Progress } from '../../overview.ts'
import { Ago, Badge, Card, Empty } from '../parts/basics.tsx'
import { asksForAlter, ReasonNotice } from '../parts/reasons.tsx'
import { Table, type Column } from '../parts/table.tsx'

type Verification = Progress['verification'][number]

function Verified({ checked_at: at, differing_rows: rows, problem }: Verification): VNode {
  if (problem !== null) return <>{problem}</>
  if (at === null) return <span class="note">Not yet</span>
  return (
    <div class="state">
      {rows === 0 ? <Badge level="ok">Equal</Badge> : <Badge level="warning">{counted(rows, 'row')} off</Badge>}
      <Ago at={at} />
    </div>
  )
}

const COLUMNS: readonly Column<Verification>[] = [
  { label: 'Table', kind: 'lead', cell: ({ table }) => table || UNKNOWN },
  { label: 'Verified', cell: (table) => <Verified {...table} /> },
]

export function Tables({
  progress,
  restart,
}: {
  readonly progress: Progress
  readonly restart: ComponentChildren
}): VNode {
  const decisions = progress.health.reasons.filter(asksForAlter)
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
      <Card title="Tables">
        {progress.verification.length === 0 ? (
          <Empty title="No table has been verified" />
        ) : (
          <Table columns={COLUMNS} items={progress.verification} keyOf={({ table }) => table} />
        )}
      </Card>
    </>
  )
}
