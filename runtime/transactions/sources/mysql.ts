// MySQL and MariaDB. An id is the GTID, or without GTIDs the binlog position of the transaction's first event.
import { fieldsNamed, perText, type Slot } from '../../../sdk/index.ts'
import { located, wholeNumberIn, type Located, type LogPosition, type Source } from './source.ts'

const MYSQL_GTID = /^([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}(?::\w+)?):(\d{1,19})$/i
const MARIADB_GTID = /^(\d+-\d+)-(\d{1,19})$/
const BINLOG_ID = /^file=(.+),pos=(\d{1,19})$/

const fieldsOf = fieldsNamed('file', 'pos', 'row', 'gtid')

const startOfFile = perText((file): LogPosition => {
  const [, name = file, number = '0'] = /^(.*)\.(\d{1,10})$/.exec(file) ?? []
  return { stream: name, commit: BigInt(number) << 40n }
})

export function binlogPosition(file: string, pos: bigint): LogPosition {
  const { stream, commit } = startOfFile(file)
  return { stream, commit: commit + pos }
}

const rows = {
  locateRow({ source, id, stream, commit, previous }: Located, origin: Slot): Located {
    const { file, pos } = fieldsOf(origin)
    return located(source, id, stream, commit, previous, binlogPosition(file.text(), wholeNumberIn(pos) ?? 0n).commit)
  },
  // It is no part of the place, since it starts again with each event of a compressed transaction.
  detailOf: (origin: Slot) => fieldsOf(origin).row.value(),
  truncatesAlone: true,
}

function withGtids(spelling: RegExp, traits: Partial<Source> = {}): Source {
  const source: Source = {
    ...rows,
    ...traits,
    parseId(id) {
      const [, server, number] = spelling.exec(id) ?? []
      return server && number ? located(source, id, server, BigInt(number), BigInt(number) - 1n) : undefined
    },
    locateEvent: (origin) => source.parseId(fieldsOf(origin).gtid.text()),
    isNumbered: true,
  }
  return source
}

export const mysql = withGtids(MYSQL_GTID)

export const mariadb = withGtids(MARIADB_GTID, {
  noEndCause: 'An XA transaction has none before Debezium 3.7.1, the least version that can send one from MariaDB.',
})

export const binlog: Source = {
  ...rows,
  parseId(id) {
    const [, file, pos] = BINLOG_ID.exec(id) ?? []
    if (!file || !pos) return undefined
    const { stream, commit } = binlogPosition(file, BigInt(pos))
    return located(binlog, id, stream, commit)
  },
  locateEvent(origin) {
    const [file, pos] = [fieldsOf(origin).file.text(), wholeNumberIn(fieldsOf(origin).pos)]
    return file === '' || pos === undefined ? undefined : binlogPosition(file, pos)
  },
}
