package sqltap

import "bytes"

// The protocol's COM_ codes, where they matter to the tap.
const (
	comQuit            = 0x01
	comQuery           = 0x03
	comFieldList       = 0x04
	comProcessInfo     = 0x0a
	comPing            = 0x0e
	comChangeUser      = 0x11
	comBinlogDump      = 0x12
	comPrepare         = 0x16
	comExecute         = 0x17
	comLongData        = 0x18
	comCloseStatement  = 0x19
	comResetStatement  = 0x1a
	comFetch           = 0x1c
	comBinlogDumpGTID  = 0x1e
	comResetConnection = 0x1f
)

// Error packets, from their mark to their SQLSTATE: ER_UNKNOWN_ERROR and
// ER_ERROR_DURING_COMMIT. Clients take neither for a broken connection.
const (
	statementFailure = "\xff\x51\x04#HY000" + "checkback failed this statement on purpose"
	commitFailure    = "\xff\x9c\x04#HY000" + "checkback failed this commit on purpose; the transaction was rolled back"
)

// interpret reads a command, asks what to do with it, and leaves in p what the
// server is to get.
func (s *session) interpret(p *packet) (exchange, Action) {
	s.statements = s.statements[:0]
	if cap(s.text) > keptBuffer {
		s.text = nil
	}
	f := fields{rest: p.payload}
	switch f.fixed(1) {
	case comQuery:
		s.split(queryText(p.payload, s.caps))
		for i := range s.statements {
			s.statements[i].ids = s.tap.config.FindIDs(s.statements[i].text)
		}
		return s.decide(p)
	case comExecute:
		if known := s.prepared[f.fixed(4)]; known != nil {
			return s.execute(p, known)
		}
		return exchange{reply: replyResults}, Action{}
	case comPrepare:
		s.split(bytes.Clone(f.rest))
		return exchange{reply: replyPrepared}, Action{}
	case comLongData:
		if known := s.prepared[f.fixed(4)]; known != nil {
			known.addLongData(f)
		}
		return exchange{reply: replyNone}, Action{}
	case comResetStatement:
		if known := s.prepared[f.fixed(4)]; known != nil {
			known.longData = nil
		}
	case comCloseStatement:
		delete(s.prepared, f.fixed(4))
		return exchange{reply: replyNone}, Action{}
	case comResetConnection:
		clear(s.prepared)
	case comChangeUser:
		clear(s.prepared)
		return exchange{reply: replyLogin}, Action{}
	case comFetch, comFieldList:
		return exchange{reply: replyRows}, Action{}
	case comProcessInfo:
		return exchange{reply: replyResults}, Action{}
	case comQuit, comBinlogDump, comBinlogDumpGTID:
		return exchange{reply: replyNone}, Action{}
	}
	return exchange{reply: replySingle}, Action{}
}

func (s *session) split(sql []byte) {
	s.statements = splitStatements(s.statements, sql, s.tap.config.Tables, !s.txn.status.has(statusNoBackslashes))
}

func (s *session) execute(p *packet, known *prepared) (exchange, Action) {
	s.text, p.payload = known.bind(append(s.text[:0], known.text...), p.payload, s.caps)
	bound := known.statement
	bound.ids = s.tap.config.FindIDs(s.text)
	s.statements = append(s.statements, bound)
	x, action := s.decide(p)
	known.typesOwed = action.Fail
	return x, action
}

func (s *session) decide(p *packet) (exchange, Action) {
	x := exchange{reply: replyResults}
	step, involved := s.txn.preview(s.statements)
	if !involved {
		return x, Action{}
	}
	if s.txn.number == 0 {
		s.txn.number = s.tap.txns.Add(1)
	}
	step.Txn = s.txn.number
	action := s.tap.config.Decide(step)
	x.lose = action.LoseReply
	if action.Fail {
		x.reply, x.failure = replyFailure, packet{seq: p.nextSeq(), payload: []byte(statementFailure)}
		if step.Commit {
			x.failure.payload = []byte(commitFailure)
		}
		p.payload = s.standIn(p.payload, step.Commit)
	}
	return x, action
}

// standIn is what the server gets in place of a failed request. Each has a
// reply of one packet, with status flags.
func (s *session) standIn(request []byte, commit bool) []byte {
	switch {
	case commit && s.txn.status.has(statusInTransaction):
		rollback := []byte{comQuery}
		if s.caps&capQueryAttributes != 0 {
			rollback = append(rollback, 0, 1)
		}
		return append(rollback, "ROLLBACK"...)
	case request[0] == comExecute:
		// An execution uses up the long data sent for it; so does a reset.
		return append([]byte{comResetStatement}, request[1:5]...)
	default:
		return []byte{comPing}
	}
}
