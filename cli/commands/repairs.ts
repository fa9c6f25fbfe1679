import { pathOf } from '../../api/overview.ts'
import { ConnectClient, type Remote } from '../connect-client.ts'
import { columns, printable } from '../terminal.ts'

interface Rewound {
  readonly offsets: readonly { readonly topic: string; readonly partition: number; readonly offset: number }[]
}

export async function skip(connector: string, transaction: string, { url }: Remote): Promise<void> {
  const client = new ConnectClient(url, '--url')
  const { skipped } = await client.call<{ skipped: string[] }>('POST', `${pathOf(connector)}/skip`, { transaction })
  console.log(printable(`${connector} now skips: ${skipped.join(', ')}`))
}

export async function rewind(connector: string, timestamp: string, { url }: Remote): Promise<void> {
  const client = new ConnectClient(url, '--url')
  const { offsets } = await client.call<Rewound>('POST', `${pathOf(connector)}/rewind`, { timestamp })
  const rows = offsets.map(({ topic, partition, offset }) => [topic, String(partition), String(offset)])
  console.log(columns([['TOPIC', 'PARTITION', 'OFFSET'], ...rows], [1, 2]).join('\n'))
  console.log('\nThe connector starts there when it is resumed.')
}
