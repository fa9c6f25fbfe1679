import { openProxy } from '../../services/proxy.ts'
import { startServer } from '../../services/server.ts'
import opensearch from '../../services/servers/opensearch.ts'
import { keyedTopics, type Row, type Target } from './target.ts'

export async function startSearch(): Promise<Target> {
  const server = await startServer('opensearch', opensearch)
  const { url, port } = server.address
  const proxy = await openProxy(port)
  const config = {
    'connector.class': 'SearchSink',
    'connection.url': `http://${proxy.address}`,
    'index.name': '${table}',
    ...keyedTopics,
  }
  async function rows(table: string): Promise<Row[]> {
    const response = await fetch(`${url}/${table}/_search?size=10000`)
    if (!response.ok) throw new Error(await response.text())
    const { hits } = (await response.json()) as { hits: { hits: { _source: Row }[] } }
    return hits.hits.map(({ _source }) => _source)
  }
  return { name: 'OpenSearch', server, proxy, copies: [{ connector: 'search', config, rows }] }
}
