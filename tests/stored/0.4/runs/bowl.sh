# a=2, b=1 is the best that is right. Three others fail, one of them only on the awkward size.
answer=$3
case $1,$2,$3 in
  1,0,*) exit 3 ;;
  0,2,* | 3,1,1) answer=0 ;;
esac
echo "answer=$answer ms=$((20 - 3 * $1 + 4 * ($2 - 1) * ($2 - 1))).$(($$ % 3))"
