// A database's ordinary life, through real Debezium. Each case has a schema and a copy of its own, and all share a source.
import t from 'tap'
import { mirrorCases } from './mirror-cases.ts'

await mirrorCases(t)
