import { startServer } from '../../services/server.ts'
import hbase from '../../services/servers/hbase.ts'
import { readerOf } from '../../services/servers/hbase/reader.ts'
import { keyedTopics, type Row, type Target } from './target.ts'

/** It has no proxy, as its region servers take other ports at each start. */
export async function startHBase(): Promise<Target> {
  // Hadoop's usual local file system keeps the end of the write-ahead log in a buffer, which a kill would lose.
  const properties = { 'fs.file.impl': 'org.apache.hadoop.fs.RawLocalFileSystem' }
  const server = await startServer('hbase', hbase, { properties })
  const reader = readerOf(server.address)
  const config = {
    'connector.class': 'HBaseSink',
    'hbase.zookeeper.quorum': `${server.address.host}:${server.address.zooKeeperPort}`,
    layout: 'columns',
    'key.converter': 'JsonConverter',
    'value.converter': 'JsonConverter',
    ...keyedTopics,
  }
  const withoutFamily = (row: Row): Row =>
    Object.fromEntries(Object.entries(row).map(([column, value]) => [column.replace('cf:', ''), value]))
  const rows = async (table: string): Promise<Row[]> =>
    Object.values(await reader.rows(`public:${table}`)).map(withoutFamily)
  return { name: 'HBase', server, copies: [{ connector: 'hbase', config, rows }] }
}
