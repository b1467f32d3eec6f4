rs0 [direct: primary] test> rs.conf()
{
  _id: 'rs0',
  version: 3,
  term: 12,
  members: [
    {
      _id: 0,
      host: 'db1.example.com:27017',
      arbiterOnly: false,
      priority: 2,
      tags: {},
      secondaryDelaySecs: Long('0'),
      votes: 1
    }
  ],
  protocolVersion: Long('1'),
  writeConcernMajorityJournalDefault: true,
  settings: {
    chainingAllowed: true,
    heartbeatIntervalMillis: 500,
    heartbeatTimeoutSecs: 10,
    electionTimeoutMillis: 2500,
    catchUpTimeoutMillis: -1,
    catchUpTakeoverDelayMillis: 30000,
    getLastErrorModes: {},
    getLastErrorDefaults: { w: 1, wtimeout: 0 },
    replicaSetId: ObjectId('65f1c0ffee0123456789abcd')
  }
}
rs0 [direct: primary] test>
