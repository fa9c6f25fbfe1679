// A pipeline in the separate layout, with hand-written configs.
import type { ConnectorConfig } from '../services/connect-api.ts'
import type { PostgresAddress } from '../services/servers/postgres.ts'

const allTables = { 'topics.regex': 'bank\\.public\\..*' }

export function sinkConfig(copyUrl: string, subscription: ConnectorConfig = allTables): ConnectorConfig {
  return {
    'connector.class': 'PostgresSink',
    'connection.url': copyUrl,
    ...subscription,
    'transaction.topic': 'bank.transaction',
  }
}

export function sourceConfig({ host, port, user }: PostgresAddress): ConnectorConfig {
  return {
    'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
    'plugin.name': 'pgoutput',
    'database.hostname': host,
    'database.port': port,
    'database.user': user,
    'database.password': 'unused',
    'database.dbname': 'source',
    'topic.prefix': 'bank',
    'provide.transaction.metadata': true,
    'column.propagate.source.type': '.*',
    'poll.interval.ms': 20,
    // Each table is spread over three partitions. The transaction topic has one, which gives the commit order.
    'topic.creation.default.replication.factor': 1,
    'topic.creation.default.partitions': 3,
    'topic.creation.groups': 'ordered',
    'topic.creation.ordered.include': 'bank\\.transaction',
    'topic.creation.ordered.partitions': 1,
  }
}
