import { retained } from '../../services/mqtt.ts'
import { openProxy } from '../../services/proxy.ts'
import { startServer } from '../../services/server.ts'
import mosquitto from '../../services/servers/mosquitto.ts'
import { keyedTopics, type Row, type Target } from './target.ts'

export async function startTopicTree(): Promise<Target> {
  const server = await startServer('mosquitto', mosquitto, { persists: true, settings: ['max_queued_messages 0'] })
  const { url, port } = server.address
  const proxy = await openProxy(port)
  const config = {
    'connector.class': 'TopicTreeSink',
    'mqtt.url': `mqtt://${proxy.address}`,
    'transaction.topic': 'bank.transaction',
    'topic.mapping': 'ROW',
    'topic.pattern': '${table}',
    ...keyedTopics,
  }
  const rows = async (table: string): Promise<Row[]> =>
    Object.values(await retained(url, `${table}/+`)).map((text) => JSON.parse(text) as Row)
  return {
    name: 'Mosquitto',
    server,
    proxy,
    needsOrderlyStop: true,
    copies: [{ connector: 'topic-tree', config, rows }],
  }
}
