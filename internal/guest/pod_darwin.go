package guest

func enterPod() (finished bool, err error) { return false, nil }

func (*guest) prepareSeal() error { return nil }
