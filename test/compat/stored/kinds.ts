import { fileURLToPath } from 'node:url'
import * as cluster from './cluster.ts'
import * as groups from './groups.ts'
import * as hbase from './hbase.ts'
import * as history from './history.ts'
import * as mirror from './mirror.ts'
import * as notes from './notes.ts'
import * as search from './search.ts'
import * as sequencers from './sequencers.ts'

/** Holds a folder for each release, with a `<kind>.json` for each kind. */
export const SAMPLES = fileURLToPath(new URL('../../fixtures/stored/', import.meta.url))

/** `record` has the product write a sample, and `open` checks that the product understands one of any release. */
export const KINDS = { cluster, groups, sequencers, search, hbase, notes, history, mirror }
