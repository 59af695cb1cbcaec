package sqltap

import "errors"

// replyForm is the shape of the answer to a command.
type replyForm uint8

const (
	replyNone replyForm = iota
	replySingle
	replyLogin
	replyResults
	replyRows
	replyPrepared
	replyFailure // one packet, which the client gets an error in place of
)

// exchange is a command whose reply is awaited.
type exchange struct {
	reply   replyForm
	failure packet
	lose    bool
}

var errReplyLost = errors.New("reply lost on purpose")

// complete passes a whole reply, and learns from it.
func (s *session) complete(x exchange) error {
	r := s.replies
	r.mute = x.lose
	var err error
	switch x.reply {
	case replyResults:
		err = s.passResults()
	case replyPrepared:
		err = s.passPrepared()
	case replyRows:
		err = r.passRows()
	case replyLogin:
		if err := r.passLogin(); err != nil || r.is(markError) {
			return err
		}
	case replyFailure:
		if err = r.swallow(); err == nil && !x.lose {
			err = writePacket(r.out, x.failure)
		}
	default:
		err = r.pass()
	}
	switch {
	case err != nil:
		return err
	case x.lose:
		return errReplyLost
	case r.is(markError):
		return s.askStatus()
	case r.is(markOK) && x.reply != replyPrepared:
		s.txn.observe(r.status())
	}
	return nil
}

// passResults passes one result for each statement, up to the first error.
func (s *session) passResults() error {
	r, number := s.replies, s.txn.number
	for pending := s.statements; ; {
		err := r.pass()
		switch {
		case err != nil, r.is(markOK), r.is(markError):
		case r.is(markInfile):
			if r.mute {
				return errReplyLost // the client cannot be asked for its file
			}
			s.uploading.Store(true)
			err = r.pass()
		default:
			err = r.passResultSet()
		}
		if err != nil || r.is(markError) {
			return err
		}
		after := r.status()
		// A procedure sends any number of result sets before its OK.
		if len(pending) > 0 && (pending[0].verb != verbCall || r.is(markOK)) {
			if len(pending[0].ids) > 0 {
				s.txn.number = number // a BEGIN earlier in this step has cleared it
			}
			s.txn.ran(pending[0], after)
			pending = pending[1:]
		} else {
			s.txn.observe(after)
		}
		if !after.has(statusMoreResults) {
			return nil
		}
	}
}

func (s *session) passPrepared() error {
	id, parameters, err := s.replies.passPrepared()
	if err == nil && !s.replies.is(markError) && len(s.statements) > 0 {
		s.prepared[id] = &prepared{statement: s.statements[0], parameters: parameters}
	}
	return err
}

// askStatus finds out whether an error ended the transaction, as a deadlock
// does and a duplicate key does not.
func (s *session) askStatus() error {
	if now := s.txn.status; now.has(statusAutocommit) && !now.has(statusInTransaction) {
		s.txn.forget()
		return nil
	}
	// The error may be the server's last word, and the ping may then fail.
	if err := s.replies.out.Flush(); err != nil {
		return err
	}
	if err := s.send(packet{payload: []byte{comPing}}); err != nil {
		return err
	}
	if err := s.replies.swallow(); err != nil {
		return err
	}
	if s.replies.is(markOK) {
		s.txn.observe(s.replies.status())
	}
	return nil
}
